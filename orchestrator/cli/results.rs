//! What the commands that read results share.

use evalk::error::{Error, Result};
use evalk::samples::AgentFilter;
use evalk::store::{Store, StoredSample};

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
            let named = self.task.iter().any(|id| *id == sample.task_id || *id == sample.item_id);
            (self.task.is_empty() || named) && AgentFilter::any_admits(&self.agent, &sample.agent)
        });
        if samples.is_empty() && !(self.task.is_empty() && self.agent.is_empty()) {
            return Err(no_such_sample());
        }
        Ok(samples)
    }
}

pub fn no_such_sample() -> Error {
    Error::NothingSelected {
        problem: "no stored sample matches".into(),
        hint: "`evalk report` lists the tasks and agents in this home".into(),
    }
}
