//! Keeps the output of the commands that build a base image, and shows it as it comes.

mod complaint;

use std::cell::RefCell;
use std::time::Instant;

use super::capture::Capture;
use super::protocol::Ending;
use super::{Captured, Finished};
use crate::analysis::parse::Lines;
use crate::foundation::activity::{Activity, LiveOutput};
use crate::foundation::outcome::{Cause, Failure};

/// `docker/adopt.py` starts a line with this when a ready-made image holds another commit.
const WRONG_COMMIT: &str = "WrongCommitError: ";

/// The record of one base image's build, with any tries that failed.
pub struct BuildLog {
    activity: Activity,
    commands: RefCell<Vec<BuildCommand>>,
}

/// A command of a build, once it has ended.
pub struct BuildCommand {
    pub command: String,
    pub began: Instant,
    pub finished: Finished,
}

/// The output of a command that is still running.
pub struct BuildOutput {
    pub activity: Activity,
    command: String,
    began: Instant,
    capture: Capture,
    live: LiveOutput,
}

impl BuildLog {
    /// `name` is what the user sees while the build runs.
    pub fn new(name: &str) -> Self {
        Self {
            activity: Activity::begin(name),
            commands: RefCell::default(),
        }
    }

    /// Says what the build is doing, or waiting for, while no command prints anything.
    pub fn set_detail(&self, detail: &str) {
        self.activity.set_detail(detail);
    }

    pub fn begin(&self, command: &str) -> BuildOutput {
        BuildOutput {
            activity: self.activity.clone(),
            command: command.into(),
            began: Instant::now(),
            capture: Capture::default(),
            live: LiveOutput::new(&self.activity),
        }
    }

    pub fn end(&self, mut output: BuildOutput, ending: Ending) {
        let finished = Finished {
            ending,
            elapsed: output.began.elapsed(),
            log: output.capture.take(),
            answer: Captured::default(),
        };
        let command = BuildCommand {
            command: output.command,
            began: output.began,
            finished,
        };
        self.commands.borrow_mut().push(command);
    }

    /// Empty if the image was there already.
    pub fn into_commands(self) -> Vec<BuildCommand> {
        self.commands.into_inner()
    }
}

impl BuildOutput {
    pub fn push(&mut self, bytes: &[u8]) {
        self.capture.push(bytes);
        self.live.push(bytes);
    }

    /// The failure to report if a ready-made image was found to hold another commit.
    pub fn wrong_image(&self) -> Option<Failure> {
        let lines = Lines::new(&self.printed());
        let problem = lines
            .iter()
            .find_map(|line| line.strip_prefix(WRONG_COMMIT))?;
        Some(Failure::new(Cause::WrongImage, problem))
    }

    /// What has been printed so far.
    fn printed(&self) -> Vec<u8> {
        self.capture.clone().take().bytes
    }

    /// The lines that best say why the command failed.
    pub fn complaint(&self) -> String {
        complaint::find(&self.printed())
    }
}
