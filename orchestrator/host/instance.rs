//! One running evalk process, as the others see it: a locked scratch folder in the home.
//!
//! The lock ends with the process, however the process ends. So a folder that is not locked is left
//! over, and so is everything that bears its id.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};

const LOCK_FILE: &str = "lock";

/// This process's scratch folder. It is removed when this is dropped.
pub struct Instance {
    id: String,
    folder: PathBuf,
    _lock: File,
}

/// The folders of the instances in one home.
#[derive(Default)]
pub struct InstanceScan {
    pub running: Vec<PathBuf>,
    pub dead: Vec<PathBuf>,
}

impl Instance {
    /// Also removes what dead instances left on the disk.
    pub fn new(home: &Home) -> Result<Self> {
        InstanceScan::take(home).remove_dead();

        let work = home.folder(Folder::Work)?;
        let id = format!("{:012x}", rand::random::<u64>() >> 16);
        let folder = work.join(&id);
        let lock = create_locked(&work, &folder).map_err(Error::writing(&folder))?;
        Ok(Self {
            id,
            folder,
            _lock: lock,
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How to begin the name of a folder that cannot be in the home, and goes into the system's
    /// temporary folder. A later evalk finds it by this if the process is killed.
    pub fn temporary_prefix(&self) -> String {
        temporary_prefix(&self.id)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        remove_folder(&self.folder);
    }
}

impl InstanceScan {
    pub fn take(home: &Home) -> Self {
        let work = home.path_of(Folder::Work);
        let _work_lock = lock_work_folder(&work);

        let (running, dead) = entries(&work)
            .into_iter()
            .filter(|path| path.is_dir())
            .partition(|folder| is_running(folder));
        Self { running, dead }
    }

    pub fn running_ids(&self) -> BTreeSet<String> {
        self.running.iter().map(|folder| name(folder)).collect()
    }

    /// Removes each dead instance's folder, and what it left in the system's temporary folder.
    pub fn remove_dead(&self) {
        for folder in &self.dead {
            tracing::info!("removing {}, which a killed evalk left", folder.display());
            let prefix = temporary_prefix(&name(folder));
            for temporary in entries(&std::env::temp_dir()) {
                if name(&temporary).starts_with(&prefix) {
                    remove_folder(&temporary);
                }
            }
            remove_folder(folder);
        }
    }
}

/// Creates an instance's `folder` inside `work`, and returns its lock.
fn create_locked(work: &Path, folder: &Path) -> io::Result<File> {
    let _work_lock = lock_work_folder(work)?;
    fs::create_dir(folder)?;
    let lock = File::create(folder.join(LOCK_FILE))?;
    lock.lock()?;
    Ok(lock)
}

/// Keeps a scan and the creation of an instance apart. Otherwise the scan could meet a new folder
/// that is not locked yet, and take it for dead.
fn lock_work_folder(work: &Path) -> io::Result<File> {
    let folder = File::open(work)?;
    // NFS cannot lock a folder. A home there has one process at a time.
    let _ = folder.lock();
    Ok(folder)
}

fn is_running(folder: &Path) -> bool {
    File::open(folder.join(LOCK_FILE)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn temporary_prefix(id: &str) -> String {
    format!("evalk-{id}-")
}

fn remove_folder(folder: &Path) {
    let _ = fs::remove_dir_all(folder);
}

/// A folder that cannot be read counts as empty.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    entries.flatten().map(|entry| entry.path()).collect()
}

fn name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
