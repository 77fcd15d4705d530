//! `evalk tasks check` refuses a task with a mistake, and warns of a task's weaknesses.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::Caveat;
use crate::foundation::text::one_line;
use crate::input::task::Task;
use crate::input::task::catalogue::{self, WorkloadChoice};
use crate::run::evaluate::Plan;
use crate::trees::git::{self, Network};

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
        let mut findings = Vec::new();
        let mut text = String::new();
        for task in self.load()? {
            let warnings = check(&task, home)?;
            text += &line(&task, "valid");
            for warning in &warnings {
                text += &line(&task, &format!("warning: {warning}"));
            }
            findings.push(json!({"id": task.id, "warnings": warnings}));
        }

        if self.json {
            return output::json(&findings);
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

/// Returns the task's warnings. In a local repository, it also finds an unknown commit, and a
/// human's change that could not be built.
fn check(task: &Task, home: &Home) -> Result<Vec<String>> {
    let blind_spots = if git::is_remote(&task.repo) {
        task.blind_spots()
    } else {
        Plan::new(task.clone(), home, Network::Forbidden)?.blind_spots()?
    };
    let mut warnings = task.weaknesses();
    warnings.extend(blind_spots.into_iter().filter_map(Caveat::blind_spot));
    Ok(warnings)
}

fn line(task: &Task, finding: &str) -> String {
    one_line(&format!("{}: {finding}", task.id), 400) + "\n"
}
