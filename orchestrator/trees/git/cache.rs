//! The folders in which the home keeps repositories, and the lock that lets processes share them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use git2::Repository;
use walkdir::WalkDir;

use super::Repo;
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};

/// The folder of one of the home's bare repositories. It need not exist.
pub struct Cache {
    path: PathBuf,
    name: String,
}

impl Cache {
    /// The mirror of `source`.
    pub fn mirror(folder: &Path, source: &str) -> Self {
        Self::named(folder, source.into())
    }

    /// The commits of `source` that were copied from clones.
    pub fn copies(folder: &Path, source: &str) -> Self {
        Self::named(folder, format!("commits of {source}"))
    }

    fn named(folder: &Path, name: String) -> Self {
        Self {
            path: folder.join(digest::key(&name)),
            name,
        }
    }

    /// Opens the repository if there is one, and waits for no lock.
    pub fn peek(&self) -> Option<Repo> {
        let git = Repository::open_bare(&self.path).ok()?;
        Some(self.repo(git))
    }

    /// Waits until no other process or thread is fetching or copying into it.
    pub fn lock(&self) -> Result<LockedCache<'_>> {
        let lock_path = self.path.with_extension("lock");
        let lock = File::create(&lock_path).map_err(Error::writing(&lock_path))?;
        lock.lock().map_err(Error::writing(&lock_path))?;

        self.remove_stale_locks();
        Ok(LockedCache {
            cache: self,
            _lock: lock,
        })
    }

    /// While evalk's lock is held, any lock file of git's own is from a process that was killed.
    fn remove_stale_locks(&self) {
        let entries = WalkDir::new(&self.path)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "objects");
        for entry in entries.flatten() {
            let path = entry.path();
            if path.extension().is_none_or(|extension| extension != "lock") {
                continue;
            }
            match fs::remove_file(path) {
                Ok(()) => tracing::info!("removed the stale lock {}", path.display()),
                Err(error) => tracing::debug!("cannot remove {}: {error}", path.display()),
            }
        }
    }

    fn repo(&self, git: Repository) -> Repo {
        Repo {
            git,
            name: self.name.clone(),
        }
    }
}

/// The sole right to fetch or copy into a [`Cache`].
pub struct LockedCache<'c> {
    cache: &'c Cache,
    _lock: File,
}

impl LockedCache<'_> {
    /// Opens the repository, or makes an empty one.
    pub fn open(&self) -> Result<Repo> {
        let path = &self.cache.path;
        let git = Repository::open_bare(path).or_else(|_| Repository::init_bare(path))?;
        Ok(self.cache.repo(git))
    }
}
