//! The options that say which patches to evaluate.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::cli::progress::Notes;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::input::samples::{self, AgentFilter, Record, Selection};
use crate::input::task::{Task, catalogue};

#[derive(clap::Args)]
pub struct PatchChoice {
    /// A file, a folder or hf://datasets/OWNER/NAME; may be given again [default: ISO-Bench's, for built-in tasks]
    #[arg(long, value_name = "SOURCE")]
    pub patches: Vec<PathBuf>,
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

impl PatchChoice {
    pub async fn load(&self, tasks: &[Task], home: &Home) -> Result<Vec<Record>> {
        let published = [PathBuf::from(catalogue::PATCHES)];
        let own = tasks
            .iter()
            .find(|task| catalogue::all().all(|known| known.human_commit != task.human_commit));
        let sources = match (&self.patches[..], own) {
            ([], None) => &published,
            ([], Some(task)) => {
                let problem = format!("no patches were given for the task `{}`", task.id);
                return Err(Error::Usage {
                    problem,
                    hint: "name a file or a folder with --patches".into(),
                });
            }
            (given, _) => given,
        };
        let mut records = Vec::new();
        for source in sources {
            records.extend(samples::load(source, home, &Notes).await?);
        }
        Ok(records)
    }

    pub fn choose(&self, records: &[Record], task: &Task) -> Result<Selection> {
        samples::select(records, task, &self.agent, self.samples.map(usize::from))
    }
}
