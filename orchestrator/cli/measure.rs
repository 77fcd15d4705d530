//! What the commands that launch things share: their options, and the summary at their end.

use std::collections::BTreeSet;

use super::progress::Progress;
use super::{interrupt, output};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::host::executor::ExecutorKind;
use crate::host::executor::docker::Client;
use crate::host::gc::DiskLimits;
use crate::host::slot::{Layout, SlotOptions};
use crate::input::task::{Focused, Task, catalogue};
use crate::results::report::{self, Report, Row, Style, table};
use crate::run::evaluate::Settings;
use crate::run::sweep::{Sweep, SweepOptions, TaskOutcome, TaskRequest};
use crate::storage::Store;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    split: SlotOptions,
    #[command(flatten)]
    disk: DiskLimits,
}

impl Options {
    pub fn terms(&self, executor: ExecutorKind, remeasure: bool) -> SweepOptions {
        let settings = Settings {
            remeasure,
            ..self.settings.clone()
        };
        SweepOptions {
            executor,
            settings,
            split: self.split.clone(),
            disk: self.disk,
            batch: None,
            budget: None,
        }
    }
}

/// Refuses a host that could run none of the tasks, before time goes into fetching repositories or patches.
pub async fn check_host(tasks: &[Task], terms: &SweepOptions, home: &Home) -> Result<()> {
    if terms.executor == ExecutorKind::Docker {
        Client::connect().await?;
    }
    let layout = Layout::detect(&terms.split)?;
    tasks
        .iter()
        .map(|task| layout.need(task).map(drop))
        .reduce(Result::or)
        .unwrap_or(Ok(()))
        .map_err(|error| offer_focused(error, tasks))?;
    Store::open_or_empty(home).await?.close().await;
    Ok(())
}

/// Points a host without GPUs to the workloads that need none.
fn offer_focused(error: Error, tasks: &[Task]) -> Error {
    let is_built_in = |task: &Task| catalogue::all().any(|known| known.id == task.id);
    if !matches!(error, Error::TooFewGpus { offered: 0, .. }) || !tasks.iter().any(is_built_in) {
        return error;
    }
    let runs_on_a_cpu = |task| Focused::of(task).is_some_and(|focused| focused.gpus == 0);
    let hint = if tasks.iter().any(runs_on_a_cpu) {
        "`--workload focused` measures the same patches with no GPU; if there is one, `evalk doctor` shows what was found"
    } else {
        "`evalk tasks list` shows the tasks that `--workload focused` runs with no GPU; `evalk doctor` shows what was found"
    };
    Error::Usage {
        problem: error.to_string(),
        hint: hint.into(),
    }
}

pub fn run(
    orders: &[TaskRequest],
    terms: &SweepOptions,
    home: &Home,
) -> Result<Vec<Result<TaskOutcome>>> {
    Sweep {
        home,
        terms,
        observer: &Progress,
        stop: interrupt::catch(),
    }
    .run(orders)
}

pub fn run_one(order: &TaskRequest, terms: &SweepOptions, home: &Home) -> Result<TaskOutcome> {
    run(std::slice::from_ref(order), terms, home)?
        .pop()
        .expect("a result for each order")
}

/// Measures one task, then prints its samples and their pass@k.
pub async fn run_and_print(
    order: &TaskRequest,
    terms: &SweepOptions,
    home: &Home,
    json: bool,
) -> Result<()> {
    let done = run_one(order, terms, home)?;
    let rows = rows(std::slice::from_ref(order), terms, home).await?;
    let report = Report::new(&rows, terms.settings.rule, &[]);
    if json {
        print_json(&rows, &report)?;
    } else {
        output::text(table::paragraphs([
            table::samples(&rows, Style::Plain),
            table::leaderboard(&report, Style::Plain),
        ]))?;
    }
    unjudged(&rows)
        .or(human_failure(&done))
        .map_or(Ok(()), |problem| Err(Error::Incomplete(problem)))
}

/// What last became of the samples that were ordered.
pub async fn rows(orders: &[TaskRequest], terms: &SweepOptions, home: &Home) -> Result<Vec<Row>> {
    let (store, mut rows) = (Store::open(home).await?, Vec::new());
    for TaskRequest { task, samples, .. } in orders {
        let asked_for: BTreeSet<_> = samples
            .iter()
            .map(|sample| (&sample.agent, sample.index))
            .collect();
        let mut stored = store.latest_samples(task).await?;
        stored.retain(|sample| asked_for.contains(&(&sample.agent, sample.sample_index)));
        rows.extend(report::rows(&store, stored, terms.settings.rule).await?);
    }
    store.close().await;
    Ok(rows)
}

pub fn print_json(rows: &[Row], report: &Report) -> Result<()> {
    output::json(
        &serde_json::json!({"samples": rows, "agents": report.agents, "tasks": report.tasks}),
    )
}

pub fn unjudged(rows: &[Row]) -> Option<String> {
    let errors: Vec<_> = rows
        .iter()
        .filter(|row| row.is_unjudged())
        .filter_map(|row| row.error.as_ref())
        .collect();
    errors
        .first()
        .map(|first| format!("{} sample(s) could not be judged: {first}", errors.len()))
}

pub fn human_failure(done: &TaskOutcome) -> Option<String> {
    Some(format!(
        "the human's commit failed: {}",
        done.conclusion.as_ref()?.human_failure.as_ref()?.error
    ))
}
