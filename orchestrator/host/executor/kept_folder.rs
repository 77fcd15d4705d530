//! A folder in the home that is built once, and then shared by every task that needs it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::BuildLog;
use super::host_command::failed;
use crate::foundation::file_lock;
use crate::foundation::outcome::Failure;

/// This file is written last, so that a build that was interrupted is begun again.
const FINISHED: &str = "finished";
/// The extensions of a folder's two lock files, which are beside it.
const USE_LOCK: &str = "use";
const BUILD_LOCK: &str = "build";

/// `evalk gc` leaves the folder alone for as long as this is held.
pub struct KeptFolder {
    path: PathBuf,
    _in_use: File,
}

impl KeptFolder {
    /// The folder `key` in `shelf`, whether or not it has been built.
    pub fn hold(shelf: &Path, key: &str) -> Result<Self, Failure> {
        let cannot_lock = failed("lock a folder in the home");
        fs::create_dir_all(shelf).map_err(&cannot_lock)?;
        let path = shelf.join(key);
        let in_use = lock_file(&path, USE_LOCK).map_err(&cannot_lock)?;
        // A file system without locks holds nobody up.
        let _ = in_use.lock_shared();
        Ok(Self {
            path,
            _in_use: in_use,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_built(&self) -> bool {
        self.path.join(FINISHED).exists()
    }

    /// Has the next [`Self::build_once`] build it again.
    pub fn mark_unbuilt(&self) {
        let _ = fs::remove_file(self.path.join(FINISHED));
    }

    /// Empties the folder and has `fill` fill it, unless that has been done before.
    pub async fn build_once(
        &self,
        log: &BuildLog,
        fill: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let cannot_build = failed("write to the home");
        let building = lock_file(&self.path, BUILD_LOCK).map_err(&cannot_build)?;
        if !file_lock::try_take(&building) {
            log.set_detail("waiting for another task, which is building the same environment");
            file_lock::take(&building).await;
        }
        if self.is_built() {
            return Ok(());
        }

        let _ = remove(&self.path);
        fs::create_dir_all(&self.path).map_err(&cannot_build)?;
        fill.await?;
        fs::write(self.path.join(FINISHED), "").map_err(&cannot_build)
    }
}

/// Removes the folders in `shelf` that no evalk is using. Returns how many those are.
pub fn remove_unused(shelf: &Path, dry_run: bool) -> usize {
    let Ok(entries) = fs::read_dir(shelf) else {
        return 0;
    };
    let mut removed = 0;
    for folder in entries.flatten().map(|entry| entry.path()) {
        if folder.is_dir()
            && let Ok(in_use) = lock_file(&folder, USE_LOCK)
            && in_use.try_lock().is_ok()
            && (dry_run || remove(&folder).is_ok())
        {
            removed += 1;
        }
    }
    removed
}

fn remove(folder: &Path) -> io::Result<()> {
    // This goes first, so that a folder that is only half removed does not count as built.
    let _ = fs::remove_file(folder.join(FINISHED));
    fs::remove_dir_all(folder)
}

fn lock_file(folder: &Path, extension: &str) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(folder.with_extension(extension))
}
