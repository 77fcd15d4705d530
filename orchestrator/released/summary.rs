//! The released report.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::convert;
use super::row::{self, Row};
use crate::analysis::verdict::{Quadrant, Rule};
use crate::input::samples::Agent;
use crate::results::report::{self as working, Counts, References};
use crate::storage::Unfinished;
use crate::trees::overlap::Overlap;

type ByK<T> = BTreeMap<usize, T>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub task_count: usize,
    pub tasks_that_can_judge: usize,
    pub agents: Vec<AgentSummary>,
    pub tasks: Vec<TaskSummary>,
    pub common_tasks: Vec<String>,
    pub chance_pass_at: ByK<f64>,
    pub rule: Rule,
    #[serde(skip)]
    pub shown: Vec<usize>,
    pub unfinished: Vec<Unfinished>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AgentSummary {
    #[serde(flatten)]
    pub agent: Agent,
    pub pass_at: ByK<f64>,
    pub pass_at_interval: ByK<(f64, f64)>,
    pub pass_at_judgeable: ByK<f64>,
    pub pass_at_common: ByK<f64>,
    pub pass_at_without_empty: ByK<f64>,
    pub left_out: ByK<Vec<String>>,
    pub tasks: usize,
    #[serde(flatten)]
    pub counts: Counts,
    pub empty_share: Option<f64>,
    pub hard_success_rate: Option<f64>,
    pub opt_at: ByK<f64>,
    pub speedup_ratio: Option<f64>,
    #[serde(flatten)]
    pub overlap: Overlap,
    pub quadrants: BTreeMap<Quadrant, usize>,
    pub labelled_by: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskSummary {
    pub item_id: String,
    pub task_id: String,
    pub successful: usize,
    pub mean_throughput_tok_s: Option<f64>,
    pub contradiction: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(flatten)]
    pub references: References,
}

impl Report {
    pub fn new(rows: &[Row], rule: Rule, ks: &[usize]) -> Self {
        let report = working::Report::new(&row::to_working(rows), rule, ks);
        Self {
            shown: report.shown.clone(),
            ..convert(&report)
        }
    }

    pub(super) fn to_working(&self) -> working::Report {
        working::Report {
            shown: self.shown.clone(),
            ..convert(self)
        }
    }
}
