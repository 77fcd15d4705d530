//! Copies measurements from one database to another. Doing so twice changes nothing.

use sqlx::{AssertSqlSafe, SqliteConnection, query, query_scalar};

use super::Store;
use crate::foundation::error::Result;
use crate::foundation::home::Home;

/// The source's rows that the destination lacks, as `s`. A `?1` that is not null keeps them to one task.
const RUNS: &str =
    "source.runs s WHERE (?1 IS NULL OR task_id = ?1) AND uid NOT IN (SELECT uid FROM main.runs)";
const IN_RUN: &str = "JOIN source.runs sr ON sr.id = s.run_id JOIN main.runs r ON r.uid = sr.uid
                      WHERE (?1 IS NULL OR r.task_id = ?1) AND s.uid NOT IN";
const STEPS: &str = "source.steps s JOIN source.launches sl ON sl.id = s.launch_id
                     JOIN main.launches l ON l.uid = sl.uid JOIN main.runs r ON r.id = l.run_id
                     WHERE (?1 IS NULL OR r.task_id = ?1) AND l.id NOT IN (SELECT launch_id FROM main.steps)";

impl Store {
    /// Adds the runs of another home, which nothing may be writing to: all of them, or those of one task.
    pub async fn merge(&self, source: &Home, task: Option<&str>) -> Result<()> {
        // Brings it up to this schema, and takes in what a killed writer left in its log.
        Self::open(source).await?.close().await;
        let path = source.database();
        query("ATTACH ? AS source")
            .bind(path.to_string_lossy())
            .execute(&self.0)
            .await?;
        let merged = self.copy_all(task).await;
        query("DETACH source").execute(&self.0).await?;
        merged
    }

    async fn copy_all(&self, task: Option<&str>) -> Result<()> {
        let launches = format!("source.launches s {IN_RUN} (SELECT uid FROM main.launches)");
        let samples = format!("source.samples s {IN_RUN} (SELECT uid FROM main.samples)");
        let mut transaction = self.begin().await?;
        for (table, rows, blobs) in [
            ("runs", RUNS, &["human_patch"][..]),
            ("launches", &launches, &[]),
            ("steps", STEPS, &["log", "answer"]),
            ("samples", &samples, &["patch"]),
        ] {
            for column in blobs {
                let needed = format!(
                    "SELECT * FROM source.blobs WHERE sha256 IN (SELECT s.{column} FROM {rows})"
                );
                execute(
                    &mut transaction,
                    format!("INSERT OR IGNORE INTO main.blobs {needed}"),
                    task,
                )
                .await?;
            }
            let names =
                query_scalar("SELECT name FROM pragma_table_info(?, 'main') WHERE name <> 'id'")
                    .bind(table);
            let names: Vec<String> = names.fetch_all(&mut *transaction).await?;
            let value = |name: &String| match name.as_str() {
                "run_id" => "r.id".into(),
                "launch_id" => "l.id".into(),
                name => format!("s.{name}"),
            };
            let (names, values) = (
                names.join(", "),
                names.iter().map(value).collect::<Vec<_>>().join(", "),
            );
            let copy = format!(
                "INSERT INTO main.{table} ({names}) SELECT {values} FROM {rows} ORDER BY s.rowid"
            );
            execute(&mut transaction, copy, task).await?;
        }
        Ok(transaction.commit().await?)
    }
}

/// The text holds only the schema's own names.
async fn execute(connection: &mut SqliteConnection, sql: String, task: Option<&str>) -> Result<()> {
    Ok(query(AssertSqlSafe(sql))
        .bind(task)
        .execute(connection)
        .await
        .map(drop)?)
}
