//! The user's options for measuring.

use serde::{Deserialize, Serialize};

use crate::analysis::verdict::Rule;

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct Settings {
    /// The most timed launches for one sample
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u32).range(2..=1000))]
    pub max_launches: u32,
    /// Seeds the order of the arms [default: random, and stored]
    #[arg(long)]
    pub seed: Option<u32>,
    /// Count a launch even if the GPU was throttled by heat or had another process on it
    #[arg(long)]
    pub allow_disturbed: bool,
    /// Measure even the samples that have a finished result.
    #[arg(skip)]
    pub remeasure: bool,
    #[arg(skip)]
    pub is_demo: bool,
    #[command(flatten)]
    pub rule: Rule,
}
