use crate::cli::measure::{self, Options};
use crate::cli::options::patches::PatchChoice;
use crate::cli::options::task::TaskChoice;
use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::input::samples::{Record, Sample};
use crate::input::task::Task;
use crate::results::report::describe;
use crate::run::evaluate::{self, Preview};
use crate::run::sweep::{SweepOptions, TaskRequest};
use crate::trees::git::Network;

/// Evaluate the patches for one task
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  evalk run --task vllm_core-0004 --samples 8
  evalk run --task vllm_core-0004 --workload focused --repo ../vllm --patches patches.jsonl
  evalk run --task task.toml --patches patches.jsonl --dry-run")]
pub struct Args {
    #[command(flatten)]
    choice: TaskChoice,
    #[command(flatten)]
    patches: PatchChoice,
    /// Print the commits, commands, samples and launches to expect, and launch nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let (mut tasks, terms) = (
            [self.choice.load()?],
            self.options
                .terms(self.choice.executor, self.patches.remeasure),
        );
        if self.dry_run {
            self.choice
                .clones
                .supply(&mut tasks[0], home, Network::Forbidden)?;
            return self.preview(tasks, &terms, home).await;
        }
        measure::check_host(&tasks, &terms, home).await?;
        let records = self.patches.load(&tasks, home).await?;
        self.choice
            .clones
            .supply(&mut tasks[0], home, Network::Allowed)?;
        let task = evaluate::resolve(&tasks[0], home, Network::Allowed)?;
        let order = TaskRequest::samples(self.choose(&records, &task)?, task);
        measure::run_and_print(&order, &terms, home, self.options.json).await
    }

    /// A task can be looked at before there are patches for it, so their lack is only a warning here.
    async fn preview(&self, tasks: [Task; 1], terms: &SweepOptions, home: &Home) -> Result<()> {
        let (records, [task]) = (self.patches.load(&tasks, home).await, tasks);
        let preview = Preview::new(
            task,
            home,
            terms.settings.max_launches,
            |task| match records.and_then(|records| self.choose(&records, task)) {
                Err(error)
                    if self.patches.patches.is_empty() || matches!(error, Error::Usage { .. }) =>
                {
                    output::note(format_args!("warning: {error}"));
                    Ok(Vec::new())
                }
                samples => samples,
            },
        )?;
        if self.options.json {
            output::json(&preview)
        } else {
            output::text(describe::preview(&preview, terms.executor))
        }
    }

    fn choose(&self, records: &[Record], task: &Task) -> Result<Vec<Sample>> {
        let selection = self.patches.choose(records, task)?;
        selection
            .warnings
            .iter()
            .for_each(|warning| output::note(format_args!("warning: {warning}")));
        Ok(selection.samples)
    }
}
