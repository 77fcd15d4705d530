//! Reading launches with their raw output.

use serde::{Serialize, Serializer};
use sqlx::{FromRow, query_as, query_scalar};

use super::{LaunchId, RunId, Store};
use crate::analysis::parse::Reading;
use crate::foundation::error::Result;
use crate::foundation::outcome::Cause;
use crate::foundation::phase::Phase;
use crate::host::slot::Telemetry;
use crate::storage::observation::Role;
use crate::trees::git::TreeId;

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct StoredLaunch {
    pub id: LaunchId,
    pub tree: TreeId,
    pub phase: Phase,
    pub block: u32,
    pub started_at: String,
    pub duration_s: f64,
    #[sqlx(json)]
    pub telemetry: Telemetry,
    pub cause: Option<Cause>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct StoredStep {
    pub role: Role,
    pub command: String,
    pub ending: String,
    pub started_s: f64,
    pub elapsed_s: f64,
    #[serde(serialize_with = "as_text")]
    pub log: Vec<u8>,
    #[serde(serialize_with = "as_text")]
    pub answer: Vec<u8>,
}

/// A launch without its logs, with what its primary workload's first round reported.
#[derive(Clone, Debug, FromRow)]
pub struct LaunchRecord {
    pub uid: String,
    #[sqlx(flatten)]
    pub launch: StoredLaunch,
    #[sqlx(json(nullable))]
    pub reading: Option<Reading>,
}

impl Store {
    /// All of a run's launches, oldest first.
    pub async fn launch_records(&self, run: RunId) -> Result<Vec<LaunchRecord>> {
        let select = query_as(
            "SELECT lower(hex(uid)) AS uid, id, tree, phase, block, started_at, duration_s, telemetry, cause, error,
                    (SELECT reading FROM steps WHERE launch_id = l.id AND workload = 0 ORDER BY position) AS reading
             FROM launches l WHERE run_id = ? ORDER BY id",
        );
        Ok(select.bind(run).fetch_all(&self.0).await?)
    }

    /// The last `bytes` of each log of a launch, but for evalk's own steps.
    pub async fn log_tails(&self, launch: LaunchId, bytes: u32) -> Result<Vec<(Role, Vec<u8>)>> {
        let select = query_as(
            "SELECT role, substr(bytes, ?) FROM steps JOIN blobs ON sha256 = log
             WHERE launch_id = ? AND role IN ('build', 'server', 'round') AND length(bytes) > 0 ORDER BY position",
        );
        Ok(select
            .bind(-i64::from(bytes))
            .bind(launch)
            .fetch_all(&self.0)
            .await?)
    }

    pub async fn blob(&self, sha256: &str) -> Result<Vec<u8>> {
        Ok(query_scalar("SELECT bytes FROM blobs WHERE sha256 = ?")
            .bind(sha256)
            .fetch_one(&self.0)
            .await?)
    }

    /// An arm's launches in one run, oldest first.
    pub async fn launches(&self, run: RunId, arm: &TreeId) -> Result<Vec<StoredLaunch>> {
        let select = query_as("SELECT * FROM launches WHERE run_id = ? AND tree = ? ORDER BY id");
        Ok(select.bind(run).bind(arm).fetch_all(&self.0).await?)
    }

    pub async fn steps(&self, launch: LaunchId) -> Result<Vec<StoredStep>> {
        let select = query_as(
            "SELECT role, command, ending, started_s, elapsed_s, l.bytes AS log, a.bytes AS answer
             FROM steps JOIN blobs l ON l.sha256 = steps.log JOIN blobs a ON a.sha256 = steps.answer
             WHERE launch_id = ? ORDER BY position",
        );
        Ok(select.bind(launch).fetch_all(&self.0).await?)
    }
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
