//! How much room there is.

use std::path::Path;

use crate::outcome::{Cause, Failure};

/// With less than this free, any write may fail.
const FULL: u64 = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Disk {
    pub free: u64,
    pub size: u64,
}

impl Disk {
    /// The one that holds `path`, or would.
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
        let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
        Some(Self { free: bytes(found.f_bavail), size: bytes(found.f_blocks) })
    }
}

/// Asked once a launch's own files are gone, so that a patch cannot have caused it.
pub fn trouble(path: &Path) -> Option<Failure> {
    let full = Disk::of(path).is_some_and(|disk| disk.free < FULL);
    full.then(|| Failure::new(Cause::HostDiskFull, format!("the disk of {} is full", path.display())))
}
