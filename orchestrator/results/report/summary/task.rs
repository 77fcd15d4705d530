//! One task's line in the report, over the samples of all agents.

use serde::{Deserialize, Serialize};

use super::{Counts, is_zero, workload_names};
use crate::foundation::metric::Metric;
use crate::foundation::outcome::{Flag, Status};
use crate::results::report::groups::{count, latest_references};
use crate::results::report::scores::mean;
use crate::results::report::{References, Row, contradiction};

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskSummary {
    pub item_id: String,
    pub task_id: String,
    /// The name of its rows' workload. If the task was changed between sittings, there may be
    /// several, which are joined by commas.
    pub workload: Option<String>,
    #[serde(default)]
    pub focused: bool,
    /// The samples whose benchmark ran in full, whatever their verdict.
    pub successful: usize,
    /// Over the successful samples.
    pub mean_throughput_tok_s: Option<f64>,
    /// An example, if any of its rows contradict their command.
    pub contradiction: Option<String>,
    /// How many of its samples were measured under an earlier release's definition of the task.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub of_earlier_definition: usize,
    /// The samples that count as not passed because evalk cannot build them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub needs_rebuild: usize,
    #[serde(flatten)]
    pub counts: Counts,
    /// From the task's latest sitting that measured them.
    #[serde(flatten)]
    pub references: References,
}

impl TaskSummary {
    /// The rows are those of one task and one item id. There is at least one.
    pub(super) fn new(rows: &[&Row]) -> Self {
        let first = rows[0];
        let successes = rows.iter().copied().filter(|row| is_successful(row));
        Self {
            item_id: first.item_id.clone(),
            task_id: first.task_id.clone(),
            workload: joined_workload_names(rows),
            focused: first.is_focused(),
            successful: count(rows, is_successful),
            mean_throughput_tok_s: mean(successes.filter_map(throughput)),
            contradiction: first_contradiction(rows),
            of_earlier_definition: count(rows, Row::is_of_earlier_definition),
            needs_rebuild: count(rows, Row::is_unbuildable),
            counts: Counts::new(rows),
            references: latest_references(rows).clone(),
        }
    }
}

fn is_successful(row: &Row) -> bool {
    row.status == Status::Success
}

/// Benchmarks report their tokens a second under one of two names.
fn throughput(row: &Row) -> Option<f64> {
    let of_output = row.metrics.get(&Metric::OutputTokenThroughputTokS);
    let overall = row.metrics.get(&Metric::ThroughputTokS);
    of_output.or(overall).copied()
}

fn joined_workload_names(rows: &[&Row]) -> Option<String> {
    let names = Vec::from_iter(workload_names(rows));
    if names.is_empty() {
        None
    } else {
        Some(names.join(", "))
    }
}

fn first_contradiction(rows: &[&Row]) -> Option<String> {
    rows.iter()
        .filter(|row| row.has_flag(Flag::ContradictsCommand))
        .find_map(|row| contradiction::find(row))
}
