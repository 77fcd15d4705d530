//! One running evalk process, as the others see it: a locked folder in the home, which holds all its scratch files.
//!
//! The lock ends with the process however that ends, so a folder without one, and whatever bears its name, is left over.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};

const LOCK: &str = "lock";

pub struct Instance {
    id: String,
    folder: PathBuf,
    _lock: File,
}

/// The owners' folders in one home.
#[derive(Default)]
pub struct InstanceScan {
    pub running: Vec<PathBuf>,
    pub dead: Vec<PathBuf>,
}

impl Instance {
    /// Also removes what dead owners left on the disk.
    pub fn new(home: &Home) -> Result<Self> {
        InstanceScan::take(home).remove_dead();
        let (work, id) = (
            home.folder(Folder::Work)?,
            format!("{:012x}", rand::random::<u64>() >> 16),
        );
        let folder = work.join(&id);
        let create = || {
            let _no_census = lock_folder(&work)?;
            fs::create_dir(&folder)?;
            let lock = File::create(folder.join(LOCK))?;
            lock.lock().map(|()| lock)
        };
        Ok(Self {
            _lock: create().map_err(Error::writing(&folder))?,
            id,
            folder,
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For what cannot be in the home, and goes into the system's temporary folder.
    pub fn temporary_prefix(&self) -> String {
        temporary_prefix(&self.id)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl InstanceScan {
    pub fn take(home: &Home) -> Self {
        let work = home.path_of(Folder::Work);
        let _no_newcomer = lock_folder(&work);
        let is_running = |folder: &PathBuf| {
            File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
        };
        let (running, dead) = entries(&work)
            .filter(|path| path.is_dir())
            .partition(is_running);
        Self { running, dead }
    }

    pub fn running_ids(&self) -> BTreeSet<String> {
        self.running.iter().map(|folder| name(folder)).collect()
    }

    pub fn remove_dead(&self) {
        for folder in &self.dead {
            let prefix = temporary_prefix(&name(folder));
            let temporary =
                entries(&std::env::temp_dir()).filter(|path| name(path).starts_with(&prefix));
            temporary
                .chain([folder.clone()])
                .for_each(|folder| _ = fs::remove_dir_all(folder));
        }
    }
}

fn lock_folder(path: &Path) -> std::io::Result<File> {
    let folder = File::open(path)?;
    // NFS cannot lock a folder. A home there has one process at a time.
    let _ = folder.lock();
    Ok(folder)
}

fn temporary_prefix(id: &str) -> String {
    format!("evalk-{id}-")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
