//! The options that say which patches to evaluate.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::cli::progress::Notes;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::input::samples::{self, AgentFilter, Record, Selection};
use crate::input::task::{Task, catalogue};

#[derive(clap::Args)]
pub struct PatchOptions {
    /// A file, a folder or hf://datasets/OWNER/NAME; may be given again [default: ISO-Bench's, for
    /// built-in tasks]
    #[arg(long, value_name = "SOURCE")]
    patches: Vec<PathBuf>,
    /// Take the first N samples of each agent [default: all]
    #[arg(long, value_name = "N")]
    samples: Option<NonZeroUsize>,
    /// Only this agent's samples, by name or glob; may be given again
    #[arg(long, alias = "agents", value_name = "AGENT[/MODEL]")]
    agent: Vec<AgentFilter>,
    /// Measure even the samples that have a stored result; that result is kept, and superseded
    #[arg(long)]
    pub remeasure: bool,
}

impl PatchOptions {
    pub fn names_a_source(&self) -> bool {
        !self.patches.is_empty()
    }

    /// The records of every source. They may include other tasks'.
    pub async fn load(&self, tasks: &[Task], home: &Home) -> Result<Vec<Record>> {
        if !self.names_a_source() {
            return load_published(tasks, home).await;
        }
        let mut records = Vec::new();
        for source in &self.patches {
            records.extend(samples::load(source, home, &Notes).await?);
        }
        Ok(records)
    }

    /// The samples of one task that the options ask for.
    pub fn select(&self, records: &[Record], task: &Task) -> Result<Selection> {
        samples::select(records, task, &self.agent, self.samples.map(usize::from))
    }
}

/// ISO-Bench's patches, which exist only for the commits of the built-in tasks.
async fn load_published(tasks: &[Task], home: &Home) -> Result<Vec<Record>> {
    for task in tasks {
        let is_covered = catalogue::all().any(|known| known.human_commit == task.human_commit);
        if !is_covered {
            return Err(Error::Usage {
                problem: format!("no patches were given for the task `{}`", task.id),
                hint: "name a file or a folder with --patches".into(),
            });
        }
    }
    samples::load_published(tasks, home, &Notes).await
}
