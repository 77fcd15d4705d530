//! Runners that are child processes of evalk, for executors that have no daemon.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Runner, SandboxRequest};
use crate::host::slot::{Cores, SlotOptions, procfs};

/// A killed process that holds much of a GPU's memory takes long to go. These make a minute.
const KILLING_ROUNDS: u32 = 1200;
const KILLING_PAUSE: Duration = Duration::from_millis(50);

/// Whether the runner holds a launch to its slot's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryLimit {
    Enforced,
    Ignored,
}

impl MemoryLimit {
    /// Watching memory costs a launch a little time, so it is done only for a limit that was given.
    pub fn of(options: &SlotOptions) -> Self {
        match options.memory {
            Some(_) => Self::Enforced,
            None => Self::Ignored,
        }
    }

    /// The runner's arguments for a launch's limits of time and memory.
    pub(super) fn runner_arguments(self, request: SandboxRequest) -> Vec<String> {
        let mut arguments = vec![request.limit.as_secs().to_string()];
        if self == Self::Enforced {
            arguments.extend(["--memory".into(), request.slot.memory.to_string()]);
        }
        arguments
    }
}

/// The live runners, by the id of their sandbox.
#[derive(Default)]
pub struct ChildRunners(RefCell<HashMap<String, ChildRunner>>);

struct ChildRunner {
    process: Child,
    /// Removed once the process has ended.
    _scratch: TempDir,
}

impl ChildRunners {
    /// `name` itself, or with a number after it if a live sandbox has that name.
    pub fn free_id(&self, name: &str) -> String {
        let mut id = name.to_owned();
        let mut number = 1;
        while self.0.borrow().contains_key(&id) {
            number += 1;
            id = format!("{name}-{number}");
        }
        id
    }

    /// Starts a command that becomes the runner or starts it, and keeps all of that on `cores`.
    ///
    /// The command must leave the terminal's process group. Ctrl-C must reach evalk alone, which
    /// then ends the launch in order.
    pub fn spawn(
        &self,
        id: &str,
        mut command: Command,
        scratch: TempDir,
        cores: &Cores,
    ) -> io::Result<Runner> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = cores.while_confined(|| command.spawn())?;
        let input = process.stdin.take().expect("it was piped");
        let output = process.stdout.take().expect("it was piped");
        let child = ChildRunner {
            process,
            _scratch: scratch,
        };
        self.0.borrow_mut().insert(id.into(), child);
        Ok(Runner::new(input, output))
    }

    /// That of the command that was started for this sandbox. `None` once it has ended.
    pub fn process_id(&self, id: &str) -> Option<u32> {
        let mut children = self.0.borrow_mut();
        let process = &mut children.get_mut(id)?.process;
        // The id goes once the end has been noticed.
        let _ = process.try_wait();
        process.id()
    }

    /// Waits for a runner to exit, which it does once its [`Runner`] has been dropped.
    pub async fn wait_for(&self, id: &str) {
        let child = self.0.borrow_mut().remove(id);
        if let Some(mut child) = child {
            let session = child.process.id();
            let ending = child.process.wait().await;
            let was_killed = ending.is_ok_and(|status| status.code().is_none());
            if was_killed && let Some(session) = session {
                kill_session(session).await;
            }
        }
    }

    pub async fn wait_for_all(&self) {
        let ids: Vec<String> = self.0.borrow().keys().cloned().collect();
        for id in ids {
            self.wait_for(&id).await;
        }
    }
}

/// Ends what a killed runner and its keeper could not.
async fn kill_session(session: u32) {
    for _ in 0..KILLING_ROUNDS {
        let members = procfs::live_members_of_session(session);
        if members.is_empty() {
            return;
        }
        for pid in members
            .into_iter()
            .filter_map(|id| Pid::from_raw(id as i32))
        {
            let _ = kill_process(pid, Signal::KILL);
        }
        tokio::time::sleep(KILLING_PAUSE).await;
    }
}
