//! The columns of a row that describe the two reference arms: the parent and the human's commit.

use serde::{Deserialize, Serialize};

use crate::analysis::verdict::{Judge, Sitting};
use crate::foundation::metric::Metric;
use crate::trees::reach::Reach;

/// The parent and the human, as they were measured in the sample's own sitting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct References {
    /// The primary workload's metric, which the values and speedups are of.
    pub metric: Option<Metric>,
    pub parent_value: Option<f64>,
    pub human_value: Option<f64>,
    pub human_speedup: Option<f64>,
    pub human_speedup_low: Option<f64>,
    pub human_speedup_high: Option<f64>,
    pub human_reach: Option<Reach>,
    /// `None` if the parent was not measured.
    pub task_can_judge: Option<bool>,
}

impl References {
    pub fn new(sitting: &Sitting, judge: &Judge) -> Self {
        let metric = sitting.task.primary().metric();
        let parent_value = sitting.medians(&sitting.parent).remove(&metric);
        let human_value = sitting.medians(&sitting.human).remove(&metric);
        let human_speedup = judge.speedup(&sitting.human);
        let human_interval = human_speedup.and_then(|speedup| speedup.interval);
        let human_trace = sitting.of(&sitting.human).trace.as_ref();
        let task_can_judge = if parent_value.is_some() {
            Some(judge.task_can_judge())
        } else {
            None
        };

        Self {
            metric: Some(metric),
            parent_value,
            human_value,
            human_speedup: human_speedup.map(|speedup| speedup.estimate),
            human_speedup_low: human_interval.map(|(low, _)| low),
            human_speedup_high: human_interval.map(|(_, high)| high),
            human_reach: human_trace.map(|trace| trace.reach),
            task_can_judge,
        }
    }

    pub(crate) fn human_interval(&self) -> Option<(f64, f64)> {
        self.human_speedup_low.zip(self.human_speedup_high)
    }
}
