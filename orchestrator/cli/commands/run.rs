//! `evalk run` evaluates the patches for one task, as a sweep of that task alone.

use std::slice;

use crate::cli::options::{MeasuringOptions, PatchOptions, TaskOptions};
use crate::cli::{measure, output};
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
#[command(after_help = "Examples:
  evalk run --task vllm_core-0004 --samples 8
  evalk run --task vllm_core-0004 --workload focused --repo ../vllm --patches patches.jsonl
  evalk run --task task.toml --patches patches.jsonl --dry-run")]
pub struct Args {
    #[command(flatten)]
    task: TaskOptions,
    #[command(flatten)]
    patches: PatchOptions,
    /// Print the commits, commands, samples and launches to expect, and launch nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    measuring: MeasuringOptions,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let task = self.task.load()?;
        let options = self
            .measuring
            .sweep_options(self.task.image.executor, self.patches.remeasure);
        if self.dry_run {
            self.preview(task, &options, home).await
        } else {
            self.measure(task, &options, home).await
        }
    }

    async fn measure(&self, mut task: Task, options: &SweepOptions, home: &Home) -> Result<()> {
        measure::check_host(slice::from_ref(&task), options, home).await?;
        let records = self.patches.load(slice::from_ref(&task), home).await?;

        let clones = &self.task.clones;
        clones.copy_commits(&mut task, home, Network::Allowed)?;
        let task = evaluate::resolve(&task, home, Network::Allowed)?;

        let samples = self.select(&records, &task)?;
        let request = TaskRequest::samples(samples, task);
        measure::run_and_print(&request, options, home, self.measuring.json).await
    }

    async fn preview(&self, mut task: Task, options: &SweepOptions, home: &Home) -> Result<()> {
        let clones = &self.task.clones;
        clones.copy_commits(&mut task, home, Network::Forbidden)?;
        let records = self.patches.load(slice::from_ref(&task), home).await;

        let preview = Preview::new(task, home, options.settings.max_launches, |task| {
            records
                .and_then(|records| self.select(&records, task))
                .or_else(|error| self.go_on_without_samples(error))
        })?;
        if self.measuring.json {
            output::json(&preview)
        } else {
            output::text(describe::preview(&preview, options.executor))
        }
    }

    /// A task can be previewed before there are patches for it. Only a source that was named and
    /// cannot be read is still an error.
    fn go_on_without_samples(&self, error: Error) -> Result<Vec<Sample>> {
        let none_matches = matches!(error, Error::Usage { .. });
        if self.patches.names_a_source() && !none_matches {
            return Err(error);
        }
        output::warn(error);
        Ok(Vec::new())
    }

    fn select(&self, records: &[Record], task: &Task) -> Result<Vec<Sample>> {
        let selection = self.patches.select(records, task)?;
        for warning in &selection.warnings {
            output::warn(warning);
        }
        Ok(selection.samples)
    }
}
