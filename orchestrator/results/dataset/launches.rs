//! The table of the launches that the results rest on.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::write::record;
use crate::foundation::error::Result;
use crate::input::tabular::Record;
use crate::results::report::Row;
use crate::storage::{LaunchRecord, Store, StoredRun};

/// The launches of the rows' own arms, and of the references in the same sittings.
pub async fn of(rows: &[Row], store: &Store) -> Result<Vec<Record>> {
    let local = || rows.iter().filter(|row| row.is_local);
    let arms: BTreeSet<_> = local()
        .filter_map(|row| row.run_id.zip(row.tree.as_ref()))
        .collect();
    let mut records = Vec::new();
    for id in local()
        .filter_map(|row| row.run_id)
        .collect::<BTreeSet<_>>()
    {
        let run = store.run(id).await?;
        for found in store.launch_records(id).await? {
            let arm = match &found.launch.tree {
                tree if *tree == run.parent_tree => "parent",
                tree if *tree == run.human_tree => "human",
                tree if arms.contains(&(id, tree)) => "sample",
                _ => continue,
            };
            records.push(describe(&found, &run, arm));
        }
    }
    Ok(records)
}

fn describe(
    LaunchRecord {
        uid,
        launch,
        reading,
    }: &LaunchRecord,
    run: &StoredRun,
    arm: &str,
) -> Record {
    let metric = run.task.primary().metric();
    let mut fields = record(launch);
    fields.extend(record(&json!({
        "launch_id": uid,
        "task_id": run.task.id,
        "run_id": run.id,
        "arm": arm,
        "metric": metric,
        "value": reading.as_ref().and_then(|reading| reading.metrics.get(&metric)),
        "gpu": run.hardware.gpus.first(),
        "gpu_driver": run.hardware.driver,
    })));
    for (name, figure) in record(&launch.telemetry) {
        match figure {
            Value::Object(spread) => fields.extend(
                spread
                    .into_iter()
                    .map(|(part, value)| (format!("{name}_{part}"), value)),
            ),
            other => drop(fields.insert(name, other)),
        }
    }
    fields
}
