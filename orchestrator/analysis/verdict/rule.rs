//! The thresholds that a user can set. The comments on the fields are the command line's help.

use serde::{Deserialize, Serialize};

/// The thresholds of the verdict. They apply on reading, so changing one scores stored launches
/// again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Thresholds")]
pub struct Rule {
    /// The share of the human's performance that a sample must reach
    #[arg(
        long,
        value_name = "SHARE",
        default_value_t = Self::DEFAULT.human_share,
        value_parser = |text: &str| parse_within(text, 0.01, 10.0)
    )]
    pub human_share: f64,

    /// How often, at most, a patch that gains nothing may be shown as faster
    #[arg(
        long,
        value_name = "RATE",
        default_value_t = Self::DEFAULT.false_pass_rate,
        value_parser = |text: &str| parse_within(text, 1e-6, 0.25)
    )]
    pub false_pass_rate: f64,

    /// The share that a sample may lose on another metric, against both the parent and the human
    #[arg(
        long,
        value_name = "SHARE",
        default_value_t = Self::DEFAULT.allowed_loss,
        value_parser = |text: &str| parse_within(text, 0.0, 1.0)
    )]
    pub allowed_loss: f64,
}

impl Rule {
    pub const DEFAULT: Self = Self {
        human_share: 0.95,
        false_pass_rate: 0.01,
        allowed_loss: 0.1,
    };
}

fn parse_within(text: &str, low: f64, high: f64) -> Result<f64, String> {
    match text.parse() {
        Ok(number) if (low..=high).contains(&number) => Ok(number),
        _ => Err(format!("give a number from {low} to {high}")),
    }
}
