//! The table `steps`: one row for each command of a launch, with its raw output.

use serde::{Serialize, Serializer};
use sqlx::types::Json;
use sqlx::{FromRow, SqliteConnection, query, query_as};

use super::blobs::add_blob;
use super::observation::{Role, Step};
use super::{LaunchId, Store};
use crate::analysis::parse::Reading;
use crate::foundation::error::Result;

/// A step as `evalk logs` shows it.
#[derive(Clone, Debug, Serialize, FromRow)]
pub struct StoredStep {
    pub role: Role,
    pub command: String,
    /// How the command ended, in the words of the runner's protocol.
    pub ending: String,
    /// Seconds since the launch began.
    pub started_s: f64,
    pub elapsed_s: f64,
    #[serde(serialize_with = "as_text")]
    pub log: Vec<u8>,
    /// The output that is kept apart from the log, such as a check's answer.
    #[serde(serialize_with = "as_text")]
    pub answer: Vec<u8>,
}

/// A step that ran a workload, with what studies and `evalk reparse` need of it.
#[derive(Clone, Debug, FromRow)]
pub struct StoredRound {
    /// Among the launch's steps.
    pub position: u32,
    /// The position of its workload in the task.
    pub workload: u32,
    /// The mean power of the slot's GPUs while it measured.
    pub power_w: Option<f64>,
    #[sqlx(json)]
    pub reading: Reading,
    pub log: Vec<u8>,
    /// A command's result file, or a script's timings.
    pub answer: Vec<u8>,
}

impl Store {
    /// A launch's steps, in the order in which they ended.
    pub async fn steps(&self, launch: LaunchId) -> Result<Vec<StoredStep>> {
        let sql = "
            SELECT role, command, ending, started_s, elapsed_s, l.bytes AS log, a.bytes AS answer
            FROM steps
            JOIN blobs l ON l.sha256 = steps.log
            JOIN blobs a ON a.sha256 = steps.answer
            WHERE launch_id = ?
            ORDER BY position";
        Ok(query_as(sql).bind(launch).fetch_all(&self.pool).await?)
    }

    /// A launch's rounds, in the order in which they ended.
    pub async fn rounds(&self, launch: LaunchId) -> Result<Vec<StoredRound>> {
        let sql = "
            SELECT position, workload, power_w, reading, l.bytes AS log, a.bytes AS answer
            FROM steps
            JOIN blobs l ON l.sha256 = steps.log
            JOIN blobs a ON a.sha256 = steps.answer
            WHERE launch_id = ? AND reading IS NOT NULL
            ORDER BY position";
        Ok(query_as(sql).bind(launch).fetch_all(&self.pool).await?)
    }

    /// The last `bytes` of the logs of a launch's build, server and rounds. Empty logs are left
    /// out, and so are the steps that evalk adds for itself.
    pub async fn log_tails(&self, launch: LaunchId, bytes: u32) -> Result<Vec<(Role, Vec<u8>)>> {
        let sql = "
            SELECT role, substr(bytes, ?)
            FROM steps
            JOIN blobs ON sha256 = log
            WHERE launch_id = ? AND role IN ('build', 'server', 'round') AND length(bytes) > 0
            ORDER BY position";
        // To `substr`, a negative start counts from the end.
        let start = -i64::from(bytes);
        let tails = query_as(sql)
            .bind(start)
            .bind(launch)
            .fetch_all(&self.pool)
            .await?;
        Ok(tails)
    }

    /// Replaces what was parsed from a round's output. The output itself never changes.
    pub async fn set_reading(
        &self,
        launch: LaunchId,
        position: u32,
        reading: &Reading,
    ) -> Result<()> {
        query("UPDATE steps SET reading = ? WHERE launch_id = ? AND position = ?")
            .bind(Json(reading))
            .bind(launch)
            .bind(position)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

pub(super) async fn add_step(
    connection: &mut SqliteConnection,
    launch: LaunchId,
    position: usize,
    step: &Step,
) -> Result<()> {
    let sql = "
        INSERT INTO steps (
            launch_id, position, role, command, ending, elapsed_s, log, omitted_bytes, answer,
            workload, reading, started_s, power_w
        )
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let finished = &step.finished;
    let workload = step.round.as_ref().map(|(workload, _)| *workload as i64);
    let reading = step.round.as_ref().map(|(_, reading)| Json(reading));

    let log = add_blob(connection, &finished.log.bytes).await?;
    let answer = add_blob(connection, &finished.answer.bytes).await?;
    query(sql)
        .bind(launch)
        .bind(position as i64)
        .bind(step.role)
        .bind(&step.command)
        .bind(finished.ending.to_string())
        .bind(finished.elapsed.as_secs_f64())
        .bind(log)
        .bind(finished.log.omitted as i64)
        .bind(answer)
        .bind(workload)
        .bind(reading)
        .bind(step.started_s)
        .bind(step.power_w)
        .execute(connection)
        .await?;
    Ok(())
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
