//! The table of the launches that the results rest on.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::write::to_record;
use crate::foundation::activity::{Activity, Progress};
use crate::foundation::error::Result;
use crate::host::slot::Telemetry;
use crate::input::tabular::Record;
use crate::results::report::Row;
use crate::storage::{LaunchRecord, RunId, Store, StoredRun};
use crate::trees::git::TreeId;

/// The launches of the rows' own arms, and of the parent and the human in the same sittings.
pub async fn gather(rows: &[Row], store: &Store) -> Result<Vec<Record>> {
    let runs = arms_by_run(rows);
    let activity = Activity::begin("gathering the launches to publish");

    let mut records = Vec::new();
    for (done, (run_id, sample_arms)) in runs.iter().enumerate() {
        activity.set_progress(Progress::Items {
            done: done as u64,
            total: runs.len() as u64,
            unit: "sittings",
        });
        let run = store.run(*run_id).await?;
        for stored in store.launch_records(*run_id).await? {
            let tree = &stored.launch.tree;
            let arm = if *tree == run.parent_tree {
                "parent"
            } else if *tree == run.human_tree {
                "human"
            } else if sample_arms.contains(tree) {
                "sample"
            } else {
                continue;
            };
            records.push(launch_row(&stored, &run, arm));
        }
    }
    Ok(records)
}

/// The runs that the rows were measured in, each with the trees of those rows. An imported row is
/// left out, since its `run_id` is from another home.
fn arms_by_run(rows: &[Row]) -> BTreeMap<RunId, BTreeSet<&TreeId>> {
    let mut runs = BTreeMap::<RunId, BTreeSet<&TreeId>>::new();
    for row in rows {
        if row.is_local
            && let Some(run_id) = row.run_id
        {
            runs.entry(run_id).or_default().extend(&row.tree);
        }
    }
    runs
}

fn launch_row(stored: &LaunchRecord, run: &StoredRun, arm: &str) -> Record {
    let metric = run.task.primary().metric();
    let reading = stored.reading.as_ref();
    let value = reading.and_then(|reading| reading.metrics.get(&metric));
    let context = json!({
        "launch_id": stored.uid,
        "task_id": run.task.id,
        "run_id": run.id,
        "arm": arm,
        "metric": metric,
        "value": value,
        "gpu": run.hardware.gpus.first(),
        "gpu_driver": run.hardware.driver,
    });

    let mut row = to_record(&stored.launch);
    row.extend(to_record(&context));
    row.extend(telemetry_columns(&stored.launch.telemetry));
    row
}

/// A figure with a mean and a maximum becomes two columns, such as `gpu_power_w_avg` and
/// `gpu_power_w_max`.
fn telemetry_columns(telemetry: &Telemetry) -> Record {
    let mut columns = Record::new();
    for (name, figure) in to_record(telemetry) {
        if let Value::Object(parts) = figure {
            for (part, value) in parts {
                columns.insert(format!("{name}_{part}"), value);
            }
        } else {
            columns.insert(name, figure);
        }
    }
    columns
}
