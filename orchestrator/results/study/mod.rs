//! Serving studies: rounds of named arms across loads, whether measured here or imported.
//!
//! This file has the types. [`measured`] fills them from the store's own launches, and [`imported`]
//! from other people's files, with a reader for each kind: [`serving_study`], [`bench_run`],
//! [`probe`] and [`reference`]. [`summary`] reduces the rounds of each cell to one line.

mod bench_run;
mod imported;
mod measured;
pub mod probe;
pub mod reference;
mod serving_study;
mod summary;

use std::collections::BTreeMap;

use serde::Serialize;

use self::probe::Probe;
use self::reference::Reference;
pub use self::summary::{SMALL_TAIL, Summary};
use crate::foundation::error::Result;
use crate::storage::Store;

/// Overrides the limits that a study's file set for goodput.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "Goodput")]
pub struct Goals {
    /// Limits on the time to first token, in seconds [default: the study's, or 1]
    #[arg(long, value_name = "S,S", value_delimiter = ',')]
    pub ttft_s: Vec<f64>,
    /// The limit on a request's time per output token [default: the study's, or 50]
    #[arg(long, value_name = "MS")]
    pub tpot_ms: Option<f64>,
}

/// All the studies of a home.
#[derive(Debug, Default)]
pub struct Studies {
    pub studies: Vec<Study>,
    /// Other people's figures. They are shown as context, and are never a baseline.
    pub references: Vec<Reference>,
}

/// The rounds and probes of some arms that belong together.
#[derive(Debug, Default)]
pub struct Study {
    pub id: String,
    pub is_imported: bool,
    pub arms: Vec<Setting>,
    pub rounds: Vec<Round>,
    /// The rounds that were planned and not run, in words.
    pub missing: Vec<String>,
    pub failed_requests: Vec<FailedRequest>,
    pub probes: Vec<Probe>,
}

/// What is known of how an arm was served.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Setting {
    /// The arm's name.
    pub name: String,
    /// Such as `vllm`.
    pub software: Option<String>,
    pub model: Option<String>,
    pub gpu: Option<String>,
    pub gpu_count: Option<u32>,
    pub driver: Option<String>,
    pub precision: Option<String>,
    pub quantization: Option<String>,
    pub context_window: Option<u32>,
}

/// One run of a load against an arm.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Round {
    #[serde(flatten)]
    pub cell: Cell,
    /// How many requests were sent.
    pub requests: u32,
    pub completed: u32,
    pub failed: u32,
    /// By names such as `ttft_p95_s`. A figure that was not measured is absent.
    #[serde(flatten)]
    pub figures: BTreeMap<String, f64>,
}

/// One arm under one load.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Cell {
    /// The arm's name.
    pub engine: String,
    /// The workload that the case is from.
    pub stage: String,
    /// The load's name, such as `short-c8`.
    pub case: String,
    pub concurrency: Option<u32>,
    /// In tokens.
    pub input_len: Option<u32>,
    /// In tokens.
    pub output_len: Option<u32>,
}

/// A request that failed, and the cell that it was sent in.
#[derive(Clone, Debug, Serialize)]
pub struct FailedRequest {
    /// The arm's name.
    pub engine: String,
    pub case: String,
    pub error: String,
}

impl Studies {
    /// The studies that were measured in this home, and then those that were imported.
    pub async fn load(store: &Store, goals: &Goals) -> Result<Self> {
        let mut all = Self {
            studies: measured::load(store, goals).await?,
            references: Vec::new(),
        };
        all.add_stored_imports(store).await?;
        Ok(all)
    }

    /// The reference rows that match any of the study's arms.
    pub fn references_for(&self, study: &Study) -> Vec<&Reference> {
        self.references
            .iter()
            .filter(|row| study.arms.iter().any(|arm| row.matches(arm)))
            .collect()
    }
}

impl Round {
    /// Adds the figure `tokens_per_joule`, if the round has both an output rate and a power.
    fn add_tokens_per_joule(&mut self) {
        if let Some(tokens_per_s) = self.figures.get("output_tok_s")
            && let Some(watts) = self.figures.get("gpu_power_w")
            && *watts > 0.0
        {
            let tokens_per_joule = tokens_per_s / watts;
            self.figures
                .insert("tokens_per_joule".into(), tokens_per_joule);
        }
    }
}

impl FailedRequest {
    fn in_cell(cell: &Cell, error: String) -> Self {
        Self {
            engine: cell.engine.clone(),
            case: cell.case.clone(),
            error,
        }
    }
}
