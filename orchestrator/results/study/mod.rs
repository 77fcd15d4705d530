//! Serving studies: rounds of named arms across loads, whether they were measured here or imported.

mod bench_run;
mod measured;
pub mod probe;
pub mod reference;
mod serving_study;
mod summary;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use self::probe::Probe;
use self::reference::Reference;
pub use self::summary::{SMALL_TAIL, Summary};
use crate::foundation::error::{Error, Result};
use crate::foundation::text;
use crate::input::tabular::json;
use crate::storage::{ImportKind, Store, StoredImport};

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

#[derive(Debug, Default)]
pub struct Studies {
    pub studies: Vec<Study>,
    /// Other people's figures: context, and never a baseline.
    pub references: Vec<Reference>,
}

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

#[derive(Clone, Debug, Default, Serialize)]
pub struct Round {
    #[serde(flatten)]
    pub cell: Cell,
    pub requests: u32,
    pub completed: u32,
    pub failed: u32,
    #[serde(flatten)]
    pub figures: BTreeMap<String, f64>,
}

/// One arm under one load.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Cell {
    /// The arm's name.
    pub engine: String,
    pub stage: String,
    pub case: String,
    pub concurrency: Option<u32>,
    pub input_len: Option<u32>,
    pub output_len: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FailedRequest {
    pub engine: String,
    pub case: String,
    pub error: String,
}

impl Studies {
    pub async fn load(store: &Store, goals: &Goals) -> Result<Self> {
        let mut all = Self {
            studies: measured::load(store, goals).await?,
            references: Vec::new(),
        };
        for import in store
            .imports()
            .await?
            .iter()
            .filter(|import| import.kind != ImportKind::Results)
        {
            let StoredImport {
                kind, name, file, ..
            } = import;
            let unreadable = |problem| Error::BadFile {
                path: name.into(),
                kind: "import",
                problem,
            };
            let text = text::decode(store.blob(file).await?).map_err(unreadable)?;
            all.add(*kind, name, &text).map_err(unreadable)?;
        }
        Ok(all)
    }

    /// Reads a file from elsewhere. Returns how many rounds, probes or rows it has.
    pub fn add(&mut self, kind: ImportKind, name: &str, text: &str) -> Result<usize, String> {
        let object = || -> Result<Value, String> {
            serde_json::from_str(&json::mended(text)).map_err(|error| error.to_string())
        };
        let study = match kind {
            ImportKind::Results => return Ok(0),
            ImportKind::ReferenceTable => {
                let rows = reference::read(text)?;
                let count = rows.len();
                let known: std::collections::HashSet<_> = self
                    .references
                    .iter()
                    .map(crate::foundation::digest::key)
                    .collect();
                self.references.extend(
                    rows.into_iter()
                        .filter(|row| !known.contains(&crate::foundation::digest::key(row))),
                );
                return Ok(count);
            }
            ImportKind::ServingStudy => serving_study::read(object()?)?,
            ImportKind::BenchRun => bench_run::read(object()?)?,
            ImportKind::PrefixProbe => Study {
                probes: probe::read(text, None)?,
                ..Study::default()
            },
        };
        let count = study.rounds.len() + study.probes.len();
        // The same figures, saved another way, are not a second study.
        let key = |study: &Study| crate::foundation::digest::key(&(&study.rounds, &study.probes));
        if self.studies.iter().all(|known| key(known) != key(&study)) {
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            let ids = (1..).map(|number| {
                if number == 1 {
                    stem.to_owned()
                } else {
                    format!("{stem}-{number}")
                }
            });
            let id = ids
                .into_iter()
                .find(|id| self.studies.iter().all(|known| known.id != *id))
                .unwrap_or_default();
            self.studies.push(Study {
                id,
                is_imported: true,
                ..study
            });
        }
        Ok(count)
    }

    pub fn references_for(&self, study: &Study) -> Vec<&Reference> {
        self.references
            .iter()
            .filter(|row| study.arms.iter().any(|arm| row.matches(arm)))
            .collect()
    }
}
