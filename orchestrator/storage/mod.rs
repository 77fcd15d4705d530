//! Keeps what was observed, byte for byte, in one SQLite database.
//!
//! This is the only code that talks to SQLite, and the schema is in `migrations/`.
//! [`observation`] has the shape of a launch as it is handed in. Verdicts are not stored: they are
//! worked out again whenever results are read.

mod imports;
mod labels;
mod logs;
mod merge;
pub mod observation;
mod progress;
mod read;
mod rounds;
mod write;

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{SqlitePool, query, query_scalar};

pub use self::imports::{ImportKind, StoredImport};
pub use self::labels::StoredLabel;
pub use self::logs::{LaunchRecord, StoredLaunch, StoredStep};
pub use self::progress::Unfinished;
pub use self::read::{StoredRun, StoredSample};
pub use self::rounds::StoredRound;
pub use self::write::{NewRun, NewSample, ResultKey};
use crate::analysis::parse::Limits;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;

static MIGRATOR: Migrator = sqlx::migrate!("./migrations");

/// How long to wait for another evalk process that is writing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    sqlx::Type,
)]
#[sqlx(transparent)]
pub struct RunId(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct LaunchId(i64);

/// Which arm of which study a run is.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct StudyPlace {
    pub study: String,
    /// The same for the arms that were measured side by side.
    pub sitting: String,
    pub arm: String,
    /// The timed launches that were planned.
    pub launches: u32,
    pub limits: Limits,
}

pub struct Store(SqlitePool);

impl Store {
    /// Opens the home's database, creating or migrating it as need be.
    pub async fn open(home: &Home) -> Result<Self> {
        let path = home.database();
        let unusable = |error: std::io::Error| bad_database(&path, error);
        std::fs::create_dir_all(home.path()).map_err(unusable)?;
        // sqlx does not keep two processes from migrating SQLite at once.
        let lock = File::open(home.path()).map_err(unusable)?;
        let _ = lock.lock();
        Self::connect(
            SqliteConnectOptions::new()
                .filename(&path)
                .create_if_missing(true),
            &path,
        )
        .await
    }

    /// For commands that only read: a home with no database is taken as empty, and left so.
    pub async fn open_or_empty(home: &Home) -> Result<Self> {
        match home.database() {
            path if path
                .try_exists()
                .map_err(|error| bad_database(&path, error))? =>
            {
                Self::open(home).await
            }
            path => Self::connect(SqliteConnectOptions::new().in_memory(true), &path).await,
        }
    }

    /// Moves the write-ahead log into the database, so that the one file holds everything.
    pub async fn close(self) {
        self.0.close().await;
    }

    async fn connect(options: SqliteConnectOptions, path: &Path) -> Result<Self> {
        let bad = |error: sqlx::Error| match error.as_database_error() {
            Some(error) => bad_database(path, error.message()),
            None => bad_database(path, error),
        };
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None);
        let pool = pool
            .connect_with(options.busy_timeout(BUSY_TIMEOUT))
            .await
            .map_err(bad)?;
        let tables: Vec<String> = query_scalar("SELECT name FROM sqlite_schema")
            .fetch_all(&pool)
            .await
            .map_err(bad)?;
        if !tables.is_empty() && !tables.iter().any(|name| name == "_sqlx_migrations") {
            return Err(bad_database(path, "it belongs to another program"));
        }
        MIGRATOR.run(&pool).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => Error::NewerDatabase(path.into()),
            error => bad_database(path, error),
        })?;
        query("PRAGMA journal_mode = WAL")
            .execute(&pool)
            .await
            .map_err(bad)?;
        Ok(Self(pool))
    }
}

fn bad_database(path: &Path, problem: impl ToString) -> Error {
    Error::BadDatabase {
        path: path.into(),
        problem: problem.to_string(),
    }
}
