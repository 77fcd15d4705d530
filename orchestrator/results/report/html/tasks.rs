//! Each task's plot of speedups, which has a line for the human and one for each sample.

use serde::Serialize;

use super::chart::Axis;
use super::details::{Details, DetailsReader};
use super::speedup_axis;
use crate::analysis::verdict::Verdict;
use crate::foundation::error::Result;
use crate::foundation::metric::Metric;
use crate::results::mask::Mask;
use crate::results::report::Row;
use crate::results::report::groups::{group_by_task, latest_references};
use crate::results::report::table::{figure, speedup};
use crate::storage::Store;

#[derive(Serialize)]
pub struct TaskPlot {
    task_id: String,
    workload: Option<String>,
    command: String,
    metric: Option<Metric>,
    parent_value: String,
    human_value: String,
    /// `None` if the parent was not measured.
    can_judge: Option<bool>,
    /// The position of a speedup of 1.
    parent_at: f64,
    human: Mark,
    axis: Axis,
    samples: Vec<SampleLine>,
}

/// The first four fields are on the line itself. The others show when it is opened.
#[derive(Serialize)]
struct SampleLine {
    label: String,
    verdict: Option<Verdict>,
    why: String,
    speedup: Mark,
    sentence: String,
    facts: Vec<String>,
    #[serde(flatten)]
    details: Details,
}

/// A speedup on the axis.
#[derive(Serialize)]
struct Mark {
    text: String,
    /// The position of the estimate.
    at: Option<f64>,
    /// The positions of its interval's ends.
    ends: Option<(f64, f64)>,
}

impl Mark {
    fn new(axis: &Axis, estimate: Option<f64>, interval: Option<(f64, f64)>) -> Self {
        Self {
            text: speedup(estimate, interval),
            at: estimate.map(|estimate| axis.position(estimate)),
            ends: interval.map(|(low, high)| (axis.position(low), axis.position(high))),
        }
    }
}

pub async fn plots(rows: &[Row], store: &Store, mask: &Mask) -> Result<Vec<TaskPlot>> {
    let mut reader = DetailsReader::new(store, mask, rows.len());
    let mut plots = Vec::new();
    for rows in group_by_task(rows).into_values() {
        plots.push(plot(&rows, &mut reader).await?);
    }
    Ok(plots)
}

async fn plot(rows: &[&Row], reader: &mut DetailsReader<'_>) -> Result<TaskPlot> {
    let axis = speedup_axis::for_rows(rows);
    let mut samples = Vec::new();
    for row in rows {
        samples.push(SampleLine {
            label: row.label(),
            verdict: row.verdict,
            why: row.why().unwrap_or_else(|| row.status.to_string()),
            speedup: Mark::new(&axis, row.speedup, row.speedup_interval()),
            sentence: row.sentence(),
            facts: facts(row),
            details: reader.read(row).await?,
        });
    }

    let first = rows[0];
    let references = latest_references(rows);
    Ok(TaskPlot {
        task_id: first.task_label(),
        workload: first.workload.clone(),
        command: first.perf_command.clone(),
        metric: references.metric,
        parent_value: figure(references.parent_value),
        human_value: figure(references.human_value),
        can_judge: references.task_can_judge,
        parent_at: axis.position(1.0),
        human: Mark::new(&axis, references.human_speedup, references.human_interval()),
        axis,
        samples,
    })
}

/// Short phrases for the row's lesser columns.
fn facts(row: &Row) -> Vec<String> {
    let mut facts = Vec::new();
    if let Some(vs_human) = row.vs_human {
        facts.push(format!("ISO-Bench: {vs_human}"));
    }
    if let Some(reach) = row.reach {
        facts.push(format!("change: {reach}"));
    }
    if !row.is_empty_patch() {
        if let Some(share) = row.overlap.file_overlap {
            facts.push(overlap_fact("files", share));
        }
        if let Some(share) = row.overlap.function_overlap {
            facts.push(overlap_fact("functions", share));
        }
    }
    if row.tokens_per_joule.is_some() {
        facts.push(format!("{} tokens a joule", figure(row.tokens_per_joule)));
    }
    if let Some(target) = row.target
        && let Some(approach) = row.approach
        && let Some(model) = &row.labelled_by
    {
        facts.push(format!("{target}, {approach} (model-labelled: {model})"));
    }
    for flag in &row.flags {
        facts.push(flag.to_string());
    }
    for repair in &row.repairs {
        facts.push(format!("repair: {repair}"));
    }
    facts
}

fn overlap_fact(what: &str, share: f64) -> String {
    format!("{:.0}% of {what} shared with the human", 100.0 * share)
}
