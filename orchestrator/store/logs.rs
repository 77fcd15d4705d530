//! Reading launches with their raw output.

use serde::{Serialize, Serializer};
use sqlx::{FromRow, query_as};

use super::{LaunchId, RunId, Store};
use crate::error::Result;
use crate::git::TreeId;
use crate::observation::{Phase, Role};
use crate::outcome::Cause;

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct StoredLaunch {
    pub id: LaunchId,
    pub tree: TreeId,
    pub phase: Phase,
    pub block: u32,
    pub started_at: String,
    pub duration_s: f64,
    pub cause: Option<Cause>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct StoredStep {
    pub role: Role,
    pub command: String,
    pub ending: String,
    pub elapsed_s: f64,
    #[serde(serialize_with = "as_text")]
    pub log: Vec<u8>,
    #[serde(serialize_with = "as_text")]
    pub answer: Vec<u8>,
}

impl Store {
    /// An arm's launches in one run, oldest first.
    pub async fn launches(&self, run: RunId, arm: &TreeId) -> Result<Vec<StoredLaunch>> {
        let select = query_as("SELECT * FROM launches WHERE run_id = ? AND tree = ? ORDER BY id");
        Ok(select.bind(run).bind(arm).fetch_all(&self.0).await?)
    }

    pub async fn steps(&self, launch: LaunchId) -> Result<Vec<StoredStep>> {
        let select = query_as(
            "SELECT role, command, ending, elapsed_s, l.bytes AS log, a.bytes AS answer
             FROM steps JOIN blobs l ON l.sha256 = steps.log JOIN blobs a ON a.sha256 = steps.answer
             WHERE launch_id = ? ORDER BY position",
        );
        Ok(select.bind(launch).fetch_all(&self.0).await?)
    }
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
