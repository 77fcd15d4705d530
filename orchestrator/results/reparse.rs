//! Reads stored output again with today's parsers, which costs no GPU time.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::analysis::parse::Timings;
use crate::foundation::error::Result;
use crate::results::import::Import;
use crate::storage::{LaunchRecord, Store};

#[derive(Debug, Default, Serialize)]
pub struct Reparsed {
    pub rounds: usize,
    pub changed_rounds: usize,
    pub imports: usize,
    pub changed_rows: u64,
    /// The tasks in which a round that passed would now fail, or the other way round. What was launched after it
    /// depended on that, so such a round is left as it is.
    pub to_remeasure: BTreeSet<String>,
}

pub async fn all(store: &Store) -> Result<Reparsed> {
    let (imports, changed_rows) = Import::repeat_all(store).await?;
    let mut done = Reparsed {
        imports,
        changed_rows,
        ..Reparsed::default()
    };
    for run in store.runs().await? {
        for LaunchRecord { launch, .. } in store.launch_records(run.id).await? {
            for round in store.rounds(launch.id).await? {
                let workload = &run.task.workloads[round.workload as usize];
                let reading = if workload.is_script() {
                    serde_json::from_slice(&round.answer)
                        .as_ref()
                        .map(Timings::reading)
                        .unwrap_or_default()
                } else {
                    workload.parse(&round.log).reading
                };
                done.rounds += 1;
                if reading.metrics.is_empty() != round.reading.metrics.is_empty() {
                    done.to_remeasure.insert(run.task.id.clone());
                } else if reading != round.reading {
                    store
                        .set_reading(launch.id, round.position, &reading)
                        .await?;
                    done.changed_rounds += 1;
                }
            }
        }
    }
    Ok(done)
}
