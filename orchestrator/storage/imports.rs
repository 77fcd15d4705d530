//! Files from elsewhere, and the result rows in them.

use futures_util::TryStreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;
use sqlx::{FromRow, SqliteConnection, query, query_as, query_scalar};

use super::Store;
use super::write::add_blob;
use crate::foundation::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum ImportKind {
    #[strum(to_string = "table of results")]
    Results,
    #[strum(to_string = "serving study")]
    ServingStudy,
    #[strum(to_string = "llm-inference-bench run")]
    BenchRun,
    #[strum(to_string = "prefix-cache probe")]
    PrefixProbe,
    #[strum(to_string = "reference table")]
    ReferenceTable,
}

#[derive(Clone, Debug, FromRow)]
pub struct StoredImport {
    pub id: i64,
    pub kind: ImportKind,
    pub name: String,
    /// Its SHA-256.
    pub file: String,
}

impl Store {
    /// Stores a file with its result rows, each as a key and JSON, or nothing at all. Says whether the file is new.
    pub async fn add_import(
        &self,
        kind: ImportKind,
        name: &str,
        file: &[u8],
        rows: &[(String, String)],
    ) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let insert = query_scalar(
            "INSERT OR IGNORE INTO imports (kind, name, file, imported_at) VALUES (?, ?, ?, ?) RETURNING id",
        );
        let insert = insert
            .bind(kind)
            .bind(name)
            .bind(add_blob(&mut transaction, file).await?)
            .bind(crate::foundation::clock::now());
        let Some(id) = insert.fetch_optional(&mut *transaction).await? else {
            return Ok(false);
        };
        put_rows(&mut transaction, id, rows).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Replaces the rows that were derived from a file. Returns how many differ.
    pub async fn rederive(&self, import: &StoredImport, rows: &[(String, String)]) -> Result<u64> {
        let mut transaction = self.begin().await?;
        let changed = put_rows(&mut transaction, import.id, rows).await?;
        transaction.commit().await?;
        Ok(changed)
    }

    pub async fn imports(&self) -> Result<Vec<StoredImport>> {
        Ok(query_as("SELECT * FROM imports ORDER BY id")
            .fetch_all(&self.0)
            .await?)
    }

    /// The latest row for each sample.
    pub async fn imported_rows<R: DeserializeOwned + Send + Unpin + 'static>(
        &self,
    ) -> Result<Vec<R>> {
        let select = query_as::<_, (Json<R>, i64)>(
            "SELECT row, max(import_id) FROM imported_rows GROUP BY sample",
        );
        Ok(select
            .fetch(&self.0)
            .map_ok(|(Json(row), _)| row)
            .try_collect()
            .await?)
    }
}

async fn put_rows(
    connection: &mut SqliteConnection,
    import: i64,
    rows: &[(String, String)],
) -> Result<u64> {
    let mut changed = 0;
    for (sample, row) in rows {
        let upsert = query(
            "INSERT INTO imported_rows (import_id, sample, row) VALUES (?, ?, ?)
             ON CONFLICT DO UPDATE SET row = excluded.row WHERE row <> excluded.row",
        );
        changed += upsert
            .bind(import)
            .bind(sample)
            .bind(row)
            .execute(&mut *connection)
            .await?
            .rows_affected();
    }
    Ok(changed)
}
