//! A model's folder in the Hub's usual cache, which other evalk processes and other tools share.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::foundation::activity::Activity;

const LOCK_POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub struct Model {
    /// Its folder in the cache.
    pub folder: PathBuf,
    pub revision: String,
}

impl Model {
    /// The model as the cache has it, which may lack some of its files.
    pub(super) fn find(cache: &Path, id: &str) -> Option<Self> {
        let folder = cache.join(folder_name(id));
        let revision = fs::read_to_string(folder.join("refs/main")).ok()?;
        let model = Self {
            folder,
            revision: revision.trim().into(),
        };
        model.snapshot().is_dir().then_some(model)
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.snapshot().join(path).exists()
    }

    /// The folder that holds the files of its revision.
    fn snapshot(&self) -> PathBuf {
        self.folder.join("snapshots").join(&self.revision)
    }
}

/// Waits until no other task is downloading the model, and keeps them off until the file is dropped.
///
/// The client has a lock for each file, but gives up on it after ten seconds.
pub async fn lock(cache: &Path, id: &str) -> io::Result<File> {
    let folder = cache.join(".locks").join(folder_name(id));
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("evalk.lock"))?;

    let mut waiting = None;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        waiting.get_or_insert_with(|| {
            Activity::begin(&format!("waiting for another task to fetch the model {id}"))
        });
        tokio::time::sleep(LOCK_POLL).await;
    }
    Ok(lock)
}

fn folder_name(id: &str) -> String {
    format!("models--{}", id.replace('/', "--"))
}
