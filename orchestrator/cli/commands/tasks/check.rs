//! `evalk tasks check` refuses a task with a mistake, and warns of a task's weaknesses.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::input::task::Task;
use crate::input::task::catalogue::{self, WorkloadChoice};
use crate::run::evaluate::Preview;
use crate::trees::git;

/// Find mistakes and weaknesses in tasks, with no network
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk tasks check task.toml")]
pub struct Args {
    /// [default: the built-in tasks]
    #[arg(value_name = "ID|FILE")]
    tasks: Vec<PathBuf>,
    /// Which workload to check
    #[arg(long, value_enum, default_value_t)]
    workload: WorkloadChoice,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, home: &Home) -> Result<()> {
        let tasks = self.load()?;
        for task in &tasks {
            check_commits(task, home)?;
        }

        if self.json {
            let findings: Vec<_> = tasks
                .iter()
                .map(|task| json!({"id": task.id, "warnings": task.weaknesses()}))
                .collect();
            return output::json(&findings);
        }
        let mut text = String::new();
        for task in &tasks {
            text += &line(task, "valid");
            for weakness in task.weaknesses() {
                text += &line(task, &format!("warning: {weakness}"));
            }
        }
        output::text(text)
    }

    fn load(&self) -> Result<Vec<Task>> {
        if self.tasks.is_empty() {
            return catalogue::choose_all(&[], self.workload);
        }
        self.tasks
            .iter()
            .map(|name| catalogue::choose(name, self.workload))
            .collect()
    }
}

/// In a local repository, finds an unknown commit, and a human's change that could not be built.
fn check_commits(task: &Task, home: &Home) -> Result<()> {
    if !git::is_remote(&task.repo) {
        Preview::new(task.clone(), home, 0, |_| Ok(Vec::new()))?;
    }
    Ok(())
}

fn line(task: &Task, finding: &str) -> String {
    one_line(&format!("{}: {finding}", task.id), 400) + "\n"
}
