use std::num::NonZeroUsize;
use std::path::PathBuf;

use evalk::error::{Error, Result};
use evalk::evaluate::{Plan, Preview};
use evalk::git::Network;
use evalk::home::Home;
use evalk::report::describe;
use evalk::samples::{self, AgentFilter, Record, Sample};
use evalk::task::{Task, catalogue};

use super::measure::{Job, Options};
use super::output;
use super::progress::Progress;
use super::task_choice::TaskChoice;

/// Evaluate the patches for one task
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  evalk run --task vllm_core-0004 --samples 8
  evalk run --task task.toml --patches patches.jsonl --dry-run")]
pub struct Args {
    #[command(flatten)]
    choice: TaskChoice,
    /// A file, a folder or hf://datasets/OWNER/NAME; may be given again [default: ISO-Bench's, for a built-in task]
    #[arg(long, value_name = "SOURCE")]
    patches: Vec<PathBuf>,
    /// Take the first N samples of each agent [default: all]
    #[arg(long, value_name = "N")]
    samples: Option<NonZeroUsize>,
    /// Only this agent's samples; may be given again
    #[arg(long, value_name = "AGENT[/MODEL]")]
    agent: Vec<AgentFilter>,
    /// Print the commits, commands, samples and launches to expect, and launch nothing
    #[arg(long)]
    dry_run: bool,
    /// Measure even the samples that have a stored result; that result is kept, and superseded
    #[arg(long)]
    remeasure: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let (task, executor) = (self.choice.load()?, self.choice.executor);
        if self.dry_run {
            return self.preview(task, home).await;
        }
        self.options.check_host(&task, executor).await?;
        let records = self.load(&task, home).await?;
        if task.repo.starts_with("http") {
            output::note(format_args!("mirroring {}", task.repo));
        }
        let mut plan = Plan::new(task, home, Network::Allowed)?;
        plan.add_samples(self.choose(records, &plan.task)?)?;
        let job =
            Job { plan: &plan, home, options: &self.options, executor, remeasure: self.remeasure, is_demo: false };
        job.measure_and_print().await
    }

    /// A task can be looked at before there are patches for it, so their lack is only a warning here.
    async fn preview(&self, task: Task, home: &Home) -> Result<()> {
        let records = self.load(&task, home).await;
        let preview = Preview::new(task, home, self.options.max_launches, |task| {
            match records.and_then(|records| self.choose(records, task)) {
                Err(error) if self.patches.is_empty() || matches!(error, Error::NothingSelected { .. }) => {
                    output::note(format_args!("warning: {error}"));
                    Ok(Vec::new())
                }
                samples => samples,
            }
        })?;
        if self.options.json {
            output::json(&preview)
        } else {
            output::text(describe::preview(&preview, self.choice.executor))
        }
    }

    async fn load(&self, task: &Task, home: &Home) -> Result<Vec<Record>> {
        let published = [PathBuf::from(catalogue::PATCHES)];
        let sources = match &self.patches[..] {
            [] if catalogue::all().any(|known| known.human_commit == task.human_commit) => &published,
            [] => {
                let problem = format!("no patches were given for the task `{}`", task.id);
                return Err(Error::NothingSelected { problem, hint: "name a file or a folder with --patches".into() });
            }
            given => given,
        };
        let (mut records, progress) = (Vec::new(), Progress::new());
        for source in sources {
            records.extend(samples::load(source, home, &progress).await?);
        }
        Ok(records)
    }

    fn choose(&self, records: Vec<Record>, task: &Task) -> Result<Vec<Sample>> {
        let selection = samples::select(records, task, &self.agent, self.samples.map(usize::from))?;
        selection.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        Ok(selection.samples)
    }
}
