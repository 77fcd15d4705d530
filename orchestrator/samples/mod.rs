//! The agents' patches: reading them, and choosing those that a run evaluates.

mod json;
mod record;
mod select;

use std::path::Path;

use serde::Serialize;

pub use self::select::{AgentFilter, Selection, select};
use crate::error::{Error, Result};
use crate::text;

const SIZE_LIMIT: usize = 2048 * text::MIB;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, sqlx::FromRow)]
pub struct Agent {
    pub agent_name: String,
    pub model_name: String,
}

/// One patch by one agent for one task, as its source gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub item_id: String,
    pub agent: Agent,
    pub index: u32,
    pub human_commit: Option<String>,
    /// ISO 8601. It only decides between duplicates.
    pub collected_at: Option<String>,
    pub patch: Vec<u8>,
}

impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::one_line(&format!("{}/{}", self.agent_name, self.model_name), 80))
    }
}

impl Agent {
    pub fn sample_label(&self, index: u32) -> String {
        format!("{self} #{index}")
    }
}

impl Sample {
    pub fn label(&self) -> String {
        self.agent.sample_label(self.index)
    }
}

pub fn load(path: &Path) -> Result<Vec<Sample>> {
    json::read(&text::read(path, SIZE_LIMIT)?).map_err(|problem| Error::BadPatches { path: path.into(), problem })
}
