pub mod file;
pub mod on_slurm;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::measure::{self, Options};
use crate::cli::options::clones::CloneChoice;
use crate::cli::options::patches::PatchChoice;
use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::host::executor::ExecutorKind;
use crate::input::task::Task;
use crate::input::task::catalogue::{self, WorkloadChoice};
use crate::results::report::{Report, Style, describe, table};
use crate::run::evaluate;
use crate::run::slurm;
use crate::run::sweep::{Forecast, SweepOptions, TaskRequest};
use crate::trees::git::Network;

/// Evaluate many tasks, over all of this host's slots or on Slurm. The same command again takes up what is left
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalk sweep --task 'vllm-*' --agent claude_code --samples 8 --dry-run
  evalk sweep --samples 8 --budget 100h
  evalk sweep campaign.toml --slurm --partition gpu --time 12:00:00"
)]
pub struct Args {
    /// A TOML file with any of these options; those given here override it
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// Built-in tasks, task files, folders of them, or globs [default: all built-in tasks]
    #[arg(long, alias = "tasks", value_name = "ID|FILE", num_args = 1..)]
    task: Vec<PathBuf>,
    /// Which workload to run
    #[arg(long, value_enum, default_value_t)]
    workload: WorkloadChoice,
    #[command(flatten)]
    clones: CloneChoice,
    #[arg(long, value_enum, default_value_t = ExecutorKind::Docker)]
    executor: ExecutorKind,
    #[command(flatten)]
    patches: PatchChoice,
    /// Begin no sitting that could overrun this much GPU time, such as 100h or 30m. A plain number is hours
    #[arg(long, value_name = "TIME", value_parser = gpu_time)]
    budget: Option<Duration>,
    /// Measure at most N samples of each agent in one sitting, so that an interruption loses less [default: all]
    #[arg(long, value_name = "N")]
    batch: Option<NonZeroUsize>,
    /// Estimate the GPU hours and the disk, and launch nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    slurm: slurm::Options,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let tasks = catalogue::choose_all(&self.task, self.workload)?;
        let terms = SweepOptions {
            budget: self.budget,
            batch: self.batch,
            ..self.options.terms(self.executor, self.patches.remeasure)
        };
        if !self.dry_run && !self.slurm.slurm {
            measure::check_host(&tasks, &terms, home).await?;
        }
        let orders = self.orders(&tasks, home).await?;
        if self.dry_run {
            let forecast = Forecast::new(&orders, &terms, home).await?;
            return if self.options.json {
                output::json(&forecast)
            } else {
                output::text(describe::forecast(&forecast))
            };
        }
        let problems = match self.slurm.slurm {
            true => on_slurm::sweep(&orders, &terms, &self.slurm, home).await?,
            false => Some(run_here(&orders, &terms, home)?),
        };
        let Some(problems) = problems else {
            return Ok(());
        };

        let rows = measure::rows(&orders, &terms, home).await?;
        let report = Report::new(&rows, terms.settings.rule, &[]);
        if self.options.json {
            measure::print_json(&rows, &report)?
        } else {
            output::text(table::report(&report, Style::Plain))?
        }
        let problems: Vec<_> = orders
            .iter()
            .zip(problems)
            .filter_map(|(order, problem)| Some((&order.task.id, problem?)))
            .collect();
        let first = problems.first().map(|(task, problem)| {
            format!(
                "{} task(s) were not finished, such as {}: {problem}",
                problems.len(),
                one_line(task, 80)
            )
        });
        first
            .or(measure::unjudged(&rows))
            .map_or(Ok(()), |problem| Err(Error::Incomplete(problem)))
    }

    /// A task with no patches is left out, unless that leaves none.
    async fn orders(&self, tasks: &[Task], home: &Home) -> Result<Vec<TaskRequest>> {
        let records = self.patches.load(tasks, home).await?;
        if tasks.len() > 1
            && records
                .iter()
                .any(|record| record.item_id.is_none() && record.human_commit.is_none())
        {
            let problem = "plain diffs do not say which of the tasks they are for".into();
            return Err(Error::Usage {
                problem,
                hint: "use `evalk run` for each task, or JSON Lines with item_id".into(),
            });
        }
        let network = if self.dry_run {
            Network::Forbidden
        } else {
            Network::Allowed
        };
        let (mut orders, mut without) = (Vec::new(), Vec::new());
        for task in tasks {
            let mut task = task.clone();
            self.clones.supply(&mut task, home, network)?;
            let task = evaluate::resolve(&task, home, network)?;
            match self.patches.choose(&records, &task) {
                Ok(selection) => {
                    let name = one_line(&task.id, 80);
                    selection.warnings.iter().for_each(|warning| {
                        output::note(format_args!("{name}: warning: {warning}"))
                    });
                    orders.push(TaskRequest::samples(selection.samples, task));
                }
                Err(error) => without.push((task.id, error)),
            }
        }
        if orders.is_empty() {
            return Err(without.swap_remove(0).1);
        } else if !without.is_empty() {
            let names = one_line(
                &without
                    .iter()
                    .map(|(id, _)| id.as_str())
                    .collect::<Vec<_>>()
                    .join(", "),
                300,
            );
            output::note(format_args!(
                "warning: {} task(s) have no such patches, and are left out: {names}",
                without.len()
            ));
        }
        Ok(orders)
    }
}

/// Returns what went wrong with each order, if anything.
fn run_here(
    orders: &[TaskRequest],
    terms: &SweepOptions,
    home: &Home,
) -> Result<Vec<Option<String>>> {
    let results = measure::run(orders, terms, home)?;
    let unaffordable: usize = results.iter().flatten().map(|done| done.unaffordable).sum();
    if unaffordable > 0 {
        output::note(format_args!(
            "the budget does not cover {unaffordable} more sample(s); the same command takes them up"
        ));
    }
    Ok(results
        .into_iter()
        .map(|result| {
            result.map_or_else(
                |error| Some(error.to_string()),
                |done| measure::human_failure(&done),
            )
        })
        .collect())
}

fn gpu_time(text: &str) -> Result<Duration, &'static str> {
    let hours = text
        .parse::<f64>()
        .ok()
        .and_then(|hours| Duration::try_from_secs_f64(hours * 3600.0).ok());
    let written = || {
        text.parse::<jiff::Span>()
            .ok()?
            .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()?
            .try_into()
            .ok()
    };
    hours
        .or_else(written)
        .ok_or("give a time such as 100h, 1h30m or 45s")
}
