//! Single rounds with their raw output: for studies, and for parsing again.

use sqlx::types::Json;
use sqlx::{FromRow, query, query_as};

use super::{LaunchId, RunId, Store, StoredRun};
use crate::analysis::parse::Reading;
use crate::foundation::error::Result;
use crate::trees::git::TreeId;

#[derive(Clone, Debug, FromRow)]
pub struct StoredRound {
    pub position: u32,
    pub workload: u32,
    pub power_w: Option<f64>,
    #[sqlx(json)]
    pub reading: Reading,
    pub log: Vec<u8>,
    /// Its result file.
    pub answer: Vec<u8>,
}

impl Store {
    /// Oldest first.
    pub async fn runs(&self) -> Result<Vec<StoredRun>> {
        Ok(query_as("SELECT * FROM runs ORDER BY id")
            .fetch_all(&self.0)
            .await?)
    }

    /// The runs that have rounds to show in a study: a study's own, and those of a task with a matrix or a probe.
    pub async fn study_runs(&self) -> Result<Vec<StoredRun>> {
        let select = query_as(
            "SELECT * FROM runs WHERE id IN (SELECT run_id FROM launches) AND (study IS NOT NULL OR EXISTS (
                 SELECT 1 FROM json_each(task, '$.workload')
                 WHERE coalesce(value ->> 'case', value ->> 'prefix_probe') IS NOT NULL))
             ORDER BY id",
        );
        Ok(select.fetch_all(&self.0).await?)
    }

    /// The agent, model and index of the first sample of a run that has each tree.
    pub async fn arm_names(&self, run: RunId) -> Result<Vec<(TreeId, String, String, u32)>> {
        let select = query_as(
            "SELECT tree, agent_name, model_name, sample_index, min(id) FROM samples
             WHERE run_id = ? AND status = 'success' GROUP BY tree ORDER BY 2, 3, 4",
        );
        Ok(select.bind(run).fetch_all(&self.0).await?)
    }

    pub async fn rounds(&self, launch: LaunchId) -> Result<Vec<StoredRound>> {
        let select = query_as(
            "SELECT position, workload, power_w, reading, l.bytes AS log, a.bytes AS answer
             FROM steps JOIN blobs l ON l.sha256 = steps.log JOIN blobs a ON a.sha256 = steps.answer
             WHERE launch_id = ? AND reading IS NOT NULL ORDER BY position",
        );
        Ok(select.bind(launch).fetch_all(&self.0).await?)
    }

    pub async fn set_reading(
        &self,
        launch: LaunchId,
        position: u32,
        reading: &Reading,
    ) -> Result<()> {
        let update = query("UPDATE steps SET reading = ? WHERE launch_id = ? AND position = ?");
        update
            .bind(Json(reading))
            .bind(launch)
            .bind(position)
            .execute(&self.0)
            .await?;
        Ok(())
    }
}
