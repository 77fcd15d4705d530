//! Opens a home's database, and brings it up to this release's schema.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{SqlitePool, query, query_scalar};

use super::Store;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;

static MIGRATOR: Migrator = sqlx::migrate!("./migrations");

/// Where sqlx records the migrations that have run. Every database of evalk's has this table.
const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

/// How long to wait for another evalk process that is writing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

impl Store {
    /// Opens the home's database, creating or migrating it as need be.
    pub async fn open(home: &Home) -> Result<Self> {
        let path = home.database();
        tracing::debug!("opening the database {}", path.display());
        fs::create_dir_all(home.path()).map_err(|error| bad_database(&path, error))?;

        // sqlx does not keep two processes from migrating SQLite at once, so the home's folder is
        // locked until this function returns.
        let folder = File::open(home.path()).map_err(|error| bad_database(&path, error))?;
        if let Err(error) = folder.lock() {
            tracing::warn!("opening the database without a lock on its folder: {error}");
        }

        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true);
        Self::connect(options, &path).await
    }

    /// For commands that only read: a home with no database is taken as empty, and left so.
    pub async fn open_or_empty(home: &Home) -> Result<Self> {
        let path = home.database();
        let exists = path
            .try_exists()
            .map_err(|error| bad_database(&path, error))?;
        if exists {
            return Self::open(home).await;
        }

        tracing::debug!("{} does not exist, so the store is empty", path.display());
        Self::connect(SqliteConnectOptions::new().in_memory(true), &path).await
    }

    /// Moves the write-ahead log into the database, so that the one file holds everything.
    pub async fn close(self) {
        self.pool.close().await;
    }

    /// `path` is only for error messages.
    async fn connect(options: SqliteConnectOptions, path: &Path) -> Result<Self> {
        // The pool keeps one connection for good, since an attached database and a database in
        // memory both belong to their connection.
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .connect_with(options.busy_timeout(BUSY_TIMEOUT))
            .await
            .map_err(|error| sqlite_failed(path, error))?;

        refuse_if_foreign(&pool, path).await?;
        migrate(&pool, path).await?;

        // This writes to the file, so it comes after the checks that may refuse it.
        query("PRAGMA journal_mode = WAL")
            .execute(&pool)
            .await
            .map_err(|error| sqlite_failed(path, error))?;
        Ok(Self { pool })
    }
}

async fn refuse_if_foreign(pool: &SqlitePool, path: &Path) -> Result<()> {
    let names: Vec<String> = query_scalar("SELECT name FROM sqlite_schema")
        .fetch_all(pool)
        .await
        .map_err(|error| sqlite_failed(path, error))?;

    if names.is_empty() || names.iter().any(|name| name == MIGRATIONS_TABLE) {
        Ok(())
    } else {
        Err(bad_database(path, "it belongs to another program"))
    }
}

async fn migrate(pool: &SqlitePool, path: &Path) -> Result<()> {
    match MIGRATOR.run(pool).await {
        Ok(()) => Ok(()),
        // The database has had a migration that this release does not know.
        Err(MigrateError::VersionMissing(_)) => Err(Error::NewerDatabase(path.into())),
        Err(error) => Err(bad_database(path, error)),
    }
}

/// Gives SQLite's own message where there is one, without the words that sqlx puts around it.
fn sqlite_failed(path: &Path, error: sqlx::Error) -> Error {
    match error.as_database_error() {
        Some(error) => bad_database(path, error.message()),
        None => bad_database(path, error),
    }
}

fn bad_database(path: &Path, problem: impl ToString) -> Error {
    Error::BadDatabase {
        path: path.into(),
        problem: problem.to_string(),
    }
}
