//! ISO-Bench's own labels, which compare a sample with the human alone and ignore the noise.

use serde::{Deserialize, Serialize};

use crate::foundation::metric::{Metric, Metrics};

/// A sample this close to the human, either way, is `Similar`.
const SIMILAR_WITHIN_PERCENT: f64 = 5.0;

/// In order of preference. The paper takes mean TTFT where there is one, and otherwise throughput.
const PAPER_METRICS: [Metric; 4] = [
    Metric::TtftMeanMs,
    Metric::OutputTokenThroughputTokS,
    Metric::ThroughputTokS,
    Metric::TotalTokenThroughputTokS,
];

/// How a sample's figure compares with the human's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum VsHuman {
    Beats,
    Similar,
    Worse,
    Failed,
}

/// Whether a patch goes after the same bottleneck as the human, by a model's judgement.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    sqlx::Type,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum Target {
    SameTarget,
    RelatedTarget,
    DifferentTarget,
    NoOptimization,
}

/// How a patch's method compares with the human's, by a model's judgement.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    sqlx::Type,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum Approach {
    SimilarApproach,
    ValidAlternative,
    PartialSolution,
    Ineffective,
    Other,
}

/// A sample's [`Target`] crossed with its speed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray,
)]
pub enum Quadrant {
    /// The right target, and as fast as the human.
    Q1,
    /// The right target, and slower or broken.
    Q2,
    /// Another target, and as fast as the human.
    Q3,
    /// Another target, and slower or broken.
    Q4,
}

impl Quadrant {
    pub fn new(target: Target, result: VsHuman) -> Self {
        let has_right_target = matches!(target, Target::SameTarget | Target::RelatedTarget);
        match (has_right_target, result.keeps_up()) {
            (true, true) => Self::Q1,
            (true, false) => Self::Q2,
            (false, true) => Self::Q3,
            (false, false) => Self::Q4,
        }
    }
}

impl VsHuman {
    /// ISO-Bench's hard success.
    pub fn keeps_up(self) -> bool {
        matches!(self, Self::Beats | Self::Similar)
    }

    /// Compares by the first of the paper's metrics that both have. `fallback` serves for a tool
    /// that prints none of them.
    pub fn compare(sample: &Metrics, human: &Metrics, fallback: Metric) -> Option<Self> {
        for metric in PAPER_METRICS.into_iter().chain([fallback]) {
            if let Some(&sample_value) = sample.get(&metric)
                && let Some(&human_value) = human.get(&metric)
                && human_value > 0.0
            {
                let gain = if metric.higher_is_better() {
                    sample_value - human_value
                } else {
                    human_value - sample_value
                };
                return Some(Self::from_percent(100.0 * gain / human_value));
            }
        }
        None
    }

    /// `gain` is the sample's gain over the human, as a percentage of the human's figure.
    pub fn from_percent(gain: f64) -> Self {
        if gain > SIMILAR_WITHIN_PERCENT {
            Self::Beats
        } else if gain < -SIMILAR_WITHIN_PERCENT {
            Self::Worse
        } else {
            Self::Similar
        }
    }
}
