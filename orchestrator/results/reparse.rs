//! Reads stored output again with today's parsers, which costs no GPU time.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::analysis::parse::{Reading, Timings};
use crate::foundation::activity::{Activity, Progress};
use crate::foundation::error::Result;
use crate::input::task::{Task, Workload};
use crate::results::import::Import;
use crate::storage::{LaunchId, Store, StoredRound};

/// How much was read again, and how much of it changed.
#[derive(Debug, Default, Serialize)]
pub struct Reparsed {
    pub rounds: usize,
    pub changed_rounds: usize,
    /// Imported files.
    pub imports: usize,
    /// Result rows in the imported files.
    pub changed_rows: u64,
    /// The tasks in which a round that passed would now fail, or the other way round. Such a round
    /// is left as it is, because its outcome decided what was launched after it.
    pub to_remeasure: BTreeSet<String>,
}

/// Reads every imported file and every round again, and stores the figures that have changed.
pub async fn all(store: &Store) -> Result<Reparsed> {
    let (imports, changed_rows) = Import::repeat_all(store).await?;
    let mut reparsed = Reparsed {
        imports,
        changed_rows,
        ..Reparsed::default()
    };

    let runs = store.runs().await?;
    let activity = Activity::begin("reading the stored output again");
    for (done, run) in runs.iter().enumerate() {
        activity.set_detail(&run.task.id);
        activity.set_progress(Progress::Items {
            done: done as u64,
            total: runs.len() as u64,
            unit: "sittings",
        });
        for record in store.launch_records(run.id).await? {
            reparse_launch(store, &run.task, record.launch.id, &mut reparsed).await?;
        }
    }
    Ok(reparsed)
}

async fn reparse_launch(
    store: &Store,
    task: &Task,
    launch: LaunchId,
    reparsed: &mut Reparsed,
) -> Result<()> {
    for round in store.rounds(launch).await? {
        let reading = read_again(task, &round);
        reparsed.rounds += 1;

        if has_passed(&reading) != has_passed(&round.reading) {
            tracing::info!("{}: a round of {launch:?} would now end otherwise", task.id);
            reparsed.to_remeasure.insert(task.id.clone());
        } else if reading != round.reading {
            store.set_reading(launch, round.position, &reading).await?;
            reparsed.changed_rounds += 1;
        }
    }
    Ok(())
}

/// A command's figures are in its log, and a script's are in its answer.
fn read_again(task: &Task, round: &StoredRound) -> Reading {
    match task.workload(round.workload as usize) {
        Workload::Client(benchmark) | Workload::Offline(benchmark) | Workload::Probe(benchmark) => {
            benchmark.parse(&round.log).reading
        }
        Workload::Script(_) => match serde_json::from_slice::<Timings>(&round.answer) {
            Ok(timings) => timings.reading(),
            Err(_) => Reading::default(),
        },
    }
}

/// The parsers drop the metrics of a round that failed.
fn has_passed(reading: &Reading) -> bool {
    !reading.metrics.is_empty()
}
