//! What the commands that read results share.

use evalk::error::{Error, Result};
use evalk::samples::AgentFilter;
use evalk::store::{Store, StoredRun, StoredSample};
use evalk::task::catalogue;

#[derive(clap::Args)]
pub struct Filter {
    /// Only this task, by its id or an item_id; may be given again
    #[arg(long, value_name = "ID")]
    task: Vec<String>,
    /// Only this agent; may be given again
    #[arg(long, value_name = "AGENT[/MODEL]")]
    agent: Vec<AgentFilter>,
}

impl Filter {
    pub async fn samples(&self, store: &Store) -> Result<Vec<StoredSample>> {
        let mut samples = store.current_samples().await?;
        samples.retain(|sample| {
            (self.admits(&sample.task_id) || self.task.contains(&sample.item_id))
                && AgentFilter::any_admits(&self.agent, &sample.agent)
        });
        if samples.is_empty() && !(self.task.is_empty() && self.agent.is_empty()) {
            return Err(no_such_sample());
        }
        Ok(samples)
    }

    /// For each task, the last run that launched anything.
    pub async fn latest_runs(&self, store: &Store) -> Result<Vec<StoredRun>> {
        let mut runs = store.latest_runs().await?;
        runs.retain(|run| self.admits(&run.task.id));
        if runs.is_empty() { Err(no_such_sample()) } else { Ok(runs) }
    }

    fn admits(&self, task_id: &str) -> bool {
        let names = |name: &String| catalogue::all().any(|task| task.id == task_id && task.aliases.contains(name));
        self.task.is_empty() || self.task.iter().any(|name| name == task_id || names(name))
    }
}

pub fn no_such_sample() -> Error {
    Error::NothingSelected {
        problem: "no stored sample matches".into(),
        hint: "`evalk report` lists the tasks and agents in this home".into(),
    }
}
