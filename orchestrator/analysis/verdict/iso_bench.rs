//! ISO-Bench's own labels, which compare a sample with the human alone and know nothing of noise.

use serde::{Deserialize, Serialize};

use crate::foundation::metric::{Metric, Metrics};

const SIMILAR_WITHIN_PERCENT: f64 = 5.0;
/// The paper takes mean TTFT where there is one, and otherwise throughput.
const METRICS: [Metric; 4] = [
    Metric::TtftMeanMs,
    Metric::OutputTokenThroughputTokS,
    Metric::ThroughputTokS,
    Metric::TotalTokenThroughputTokS,
];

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

/// How it goes about that, by the same.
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
    Q4,
}

impl Quadrant {
    pub fn new(target: Target, result: VsHuman) -> Self {
        match (
            matches!(target, Target::SameTarget | Target::RelatedTarget),
            result.keeps_up(),
        ) {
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

    /// `fallback` serves for a tool that prints neither of the paper's metrics.
    pub fn compare(sample: &Metrics, human: &Metrics, fallback: Metric) -> Option<Self> {
        METRICS.into_iter().chain([fallback]).find_map(|metric| {
            let (ours, theirs) = (
                sample.get(&metric)?,
                human.get(&metric).filter(|value| **value > 0.0)?,
            );
            let gain = if metric.higher_is_better() {
                ours - theirs
            } else {
                theirs - ours
            };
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
