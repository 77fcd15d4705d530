//! The result row with the fields of the first release.
//!
//! The working row has more columns and more flags, and documents the fields.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::convert;
use crate::analysis::verdict::{Approach, Quadrant, Reason, Target, Verdict, VsHuman};
use crate::foundation::metric::{Kind, Metrics};
use crate::foundation::outcome::{Cause, Flag, Status};
use crate::host::executor::ExecutorKind;
use crate::input::samples::Agent;
use crate::results::report::{self as working, References, RowFlag};
use crate::storage::RunId;
use crate::trees::git::TreeId;
use crate::trees::overlap::Overlap;
use crate::trees::patch::Repairs;
use crate::trees::reach::Reach;

/// The result of one sample. docs/results.md describes the columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub item_id: String,
    pub sample_index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    pub human_commit: String,
    pub parent_commit: String,
    pub benchmark_mode: Option<String>,
    pub perf_command: String,
    pub llm_model: Option<String>,
    pub status: Status,
    pub error: Option<String>,
    pub benchmark_type: Option<Kind>,
    pub duration_s: Option<f64>,
    #[serde(
        flatten,
        serialize_with = "working::as_columns",
        deserialize_with = "working::from_columns"
    )]
    pub metrics: Metrics,
    pub timestamp: Option<String>,
    pub task_id: String,
    pub cause: Option<Cause>,
    pub verdict: Option<Verdict>,
    pub reason: Option<Reason>,
    pub speedup: Option<f64>,
    pub speedup_low: Option<f64>,
    pub speedup_high: Option<f64>,
    pub vs_human: Option<VsHuman>,
    pub launches: usize,
    pub flags: BTreeSet<Flag>,
    pub reach: Option<Reach>,
    pub reached_functions: BTreeSet<String>,
    pub speedup_over_human: Option<f64>,
    #[serde(flatten)]
    pub references: References,
    pub repairs: Repairs,
    pub patch_sha256: Option<String>,
    pub tree: Option<TreeId>,
    pub image: Option<String>,
    pub server_command: Option<String>,
    pub model_revisions: Vec<String>,
    pub executor: Option<ExecutorKind>,
    pub cpu: Option<String>,
    pub gpu: Option<String>,
    pub gpu_count: Option<usize>,
    pub gpu_driver: Option<String>,
    pub run_id: Option<RunId>,
    pub evalk_version: Option<String>,
    pub gpu_power_w: Option<f64>,
    pub tokens_per_joule: Option<f64>,
    #[serde(flatten)]
    pub overlap: Overlap,
    pub target: Option<Target>,
    pub approach: Option<Approach>,
    pub labelled_by: Option<String>,
    pub quadrant: Option<Quadrant>,
    // `convert` goes through serde, which skips this field, so each conversion copies it itself.
    #[serde(skip)]
    pub is_local: bool,
}

impl Row {
    /// Leaves out the columns and flags that the first release did not have.
    pub(super) fn from_working(row: &working::Row) -> Self {
        let mut row = row.clone();
        row.flags.retain(|flag| matches!(flag, RowFlag::Flag(_)));
        let executor = row.executor.take();
        Self {
            executor: executor.map(ExecutorKind::from),
            is_local: row.is_local,
            ..convert(&row)
        }
    }

    pub(super) fn to_working(&self) -> working::Row {
        working::Row {
            is_local: self.is_local,
            ..convert(self)
        }
    }

    /// Sorts by task, then by agent, then by index.
    pub fn sort(rows: &mut [Self]) {
        rows.sort_by_cached_key(|row| {
            (
                row.task_id.clone(),
                row.agent.clone(),
                row.sample_index,
                row.item_id.clone(),
                row.human_commit.clone(),
            )
        });
    }

    /// Two rows with the same key are results for the same sample.
    pub fn sample_key(&self) -> String {
        self.to_working().sample_key()
    }

    /// The GPUs, their driver and the CPU, on one line.
    pub fn hardware(&self) -> String {
        self.to_working().hardware()
    }

    /// Whether a fault of the host kept it from being judged.
    pub fn is_unjudged(&self) -> bool {
        self.to_working().is_unjudged()
    }

    /// The sample's name, such as `agent/model #3`.
    pub fn label(&self) -> String {
        self.to_working().label()
    }

    /// Whether the sample ran, and nothing shows that it gave wrong answers or a false time.
    pub fn is_correct(&self) -> bool {
        self.to_working().is_correct()
    }

    /// Its verdict in one plain sentence.
    pub fn sentence(&self) -> String {
        self.to_working().sentence()
    }
}

pub(super) fn from_working(rows: &[working::Row]) -> Vec<Row> {
    rows.iter().map(Row::from_working).collect()
}

pub(super) fn to_working(rows: &[Row]) -> Vec<working::Row> {
    rows.iter().map(Row::to_working).collect()
}
