//! The table `blobs`: logs, patches and files, each stored once under its SHA-256.

use sqlx::{SqliteConnection, query, query_scalar};

use super::Store;
use crate::foundation::digest;
use crate::foundation::error::Result;

impl Store {
    /// The bytes that another table refers to by their SHA-256.
    pub async fn blob(&self, sha256: &str) -> Result<Vec<u8>> {
        let bytes = query_scalar("SELECT bytes FROM blobs WHERE sha256 = ?")
            .bind(sha256)
            .fetch_one(&self.pool)
            .await?;
        Ok(bytes)
    }
}

/// Stores the bytes unless they are there already, and returns their SHA-256.
pub(super) async fn add_blob(connection: &mut SqliteConnection, bytes: &[u8]) -> Result<String> {
    let sha256 = digest::sha256(bytes);
    query("INSERT OR IGNORE INTO blobs (sha256, bytes) VALUES (?, ?)")
        .bind(&sha256)
        .bind(bytes)
        .execute(connection)
        .await?;
    Ok(sha256)
}
