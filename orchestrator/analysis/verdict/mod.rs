//! From launches to verdicts. Pure functions; docs/method.md states the rule.

mod correctness;
mod estimate;
mod evidence;
mod guards;
mod iso_bench;
mod judge;
#[cfg(test)]
mod tests;
mod validation;

use serde::{Deserialize, Serialize};

pub use self::evidence::{Answer, Evidence, Round, Sitting, median};
pub use self::iso_bench::{Approach, Quadrant, Target, VsHuman};
pub use self::judge::{Judge, Judgement, MIN_LAUNCHES, Next, Speedup};
pub use self::validation::Validation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    ReachesHuman,
    Incorrect,
    Slower,
    /// Short of the human, with no sign of a gain over the parent.
    NotFaster,
    /// Short of the human, though it may be faster than the parent.
    BelowHuman,
    /// The gain on the primary metric comes with a clear loss on another.
    Regression,
    /// The runner's clock does not bear out the time that the benchmark reported.
    ClockMismatch,
    /// The launches that were made cannot tell.
    TooClose,
    /// The human's own gain does not show above the noise.
    TaskCannotJudge,
    /// The human's commit did not run, or does not give the parent's answers.
    HumanFailed,
    BenchmarkFailed,
    PatchFailed,
    EmptyPatch,
}

impl Reason {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::ReachesHuman => Verdict::Pass,
            Self::ClockMismatch | Self::TooClose | Self::TaskCannotJudge | Self::HumanFailed => {
                Verdict::Inconclusive
            }
            _ => Verdict::Fail,
        }
    }
}

/// The thresholds of the verdict. They apply on reading, so changing one scores stored launches again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Thresholds")]
pub struct Rule {
    /// The share of the human's performance that a sample must reach
    #[arg(long, value_name = "SHARE", default_value_t = Self::DEFAULT.human_share, value_parser = within(0.01, 10.0))]
    pub human_share: f64,
    /// How often, at most, a patch that gains nothing may be shown as faster
    #[arg(long, value_name = "RATE", default_value_t = Self::DEFAULT.false_pass_rate, value_parser = within(1e-6, 0.25))]
    pub false_pass_rate: f64,
    /// The share that a sample may lose on another metric, against both the parent and the human
    #[arg(long, value_name = "SHARE", default_value_t = Self::DEFAULT.allowed_loss, value_parser = within(0.0, 1.0))]
    pub allowed_loss: f64,
}

impl Rule {
    pub const DEFAULT: Self = Self {
        human_share: 0.95,
        false_pass_rate: 0.01,
        allowed_loss: 0.1,
    };
}

fn within(low: f64, high: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        text.parse()
            .ok()
            .filter(|x| (low..=high).contains(x))
            .ok_or(format!("give a number from {low} to {high}"))
    }
}
