use std::num::NonZeroUsize;
use std::path::PathBuf;

use evalk::error::Result;
use evalk::evaluate::Plan;
use evalk::executor::ExecutorKind;
use evalk::home::Home;
use evalk::samples::{self, AgentFilter};
use evalk::task;

use super::measure::{Job, Options};
use super::output;

/// Evaluate the patches for one task
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk run --task task.toml --patches patches.jsonl --samples 8")]
pub struct Args {
    /// The task file
    #[arg(long, value_name = "FILE")]
    task: PathBuf,
    /// JSON Lines with item_id, sample_index, agent_name, model_name and model_patch
    #[arg(long, value_name = "SOURCE")]
    patches: PathBuf,
    /// Take the first N samples of each agent [default: all]
    #[arg(long, value_name = "N")]
    samples: Option<NonZeroUsize>,
    /// Only this agent's samples; may be given again
    #[arg(long, value_name = "AGENT[/MODEL]")]
    agent: Vec<AgentFilter>,
    #[arg(long, value_enum, default_value_t = ExecutorKind::Docker)]
    executor: ExecutorKind,
    /// Measure even the samples that have a stored result; that result is kept, and superseded
    #[arg(long)]
    remeasure: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let (task, all) = (task::load(&self.task)?, samples::load(&self.patches)?);
        let mut plan = Plan::new(task, home)?;
        let selection = samples::select(all, &plan.task, &self.agent, self.samples.map(usize::from))?;
        selection.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        plan.add_samples(selection.samples)?;
        let Self { executor, remeasure, ref options, .. } = self;
        Job { plan: &plan, home, options, executor, remeasure, is_demo: false }.measure_and_print(self.json).await
    }
}
