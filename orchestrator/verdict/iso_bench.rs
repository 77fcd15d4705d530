//! ISO-Bench's own label, which compares a sample with the human alone and knows nothing of noise.

use serde::Serialize;

use crate::metric::{Metric, Metrics};

const SIMILAR_WITHIN_PERCENT: f64 = 5.0;
/// The paper takes mean TTFT where there is one, and otherwise throughput.
const METRICS: [Metric; 4] =
    [Metric::TtftMeanMs, Metric::OutputTokenThroughputTokS, Metric::ThroughputTokS, Metric::TotalTokenThroughputTokS];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum VsHuman {
    Beats,
    Similar,
    Worse,
    Failed,
}

impl VsHuman {
    /// `fallback` serves for a tool that prints neither of the paper's metrics.
    pub fn compare(sample: &Metrics, human: &Metrics, fallback: Metric) -> Option<Self> {
        METRICS.into_iter().chain([fallback]).find_map(|metric| {
            let (ours, theirs) = (sample.get(&metric)?, human.get(&metric).filter(|value| **value > 0.0)?);
            let gain = if metric.higher_is_better() { ours - theirs } else { theirs - ours };
            Some(Self::from_percent(100.0 * gain / theirs))
        })
    }

    pub fn from_percent(gain: f64) -> Self {
        match gain {
            _ if gain > SIMILAR_WITHIN_PERCENT => Self::Beats,
            _ if gain < -SIMILAR_WITHIN_PERCENT => Self::Worse,
            _ => Self::Similar,
        }
    }
}
