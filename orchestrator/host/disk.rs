//! Tells how much room a disk has, and whether it is full.

use std::path::Path;

use crate::foundation::outcome::{Cause, Failure};

/// With fewer bytes than this free, any write may fail.
const FULL: u64 = 16 << 20;

/// The free bytes on the disk that holds `path`, which need not exist yet.
pub fn free(path: &Path) -> Option<u64> {
    let stats = path
        .ancestors()
        .find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    Some(stats.f_bavail.saturating_mul(stats.f_frsize))
}

/// The failure to blame on the host, if the disk that holds `path` is full.
///
/// Call it once a launch's own files are gone, so that a patch cannot be what filled the disk.
pub fn host_fault(path: &Path) -> Option<Failure> {
    if free(path)? >= FULL {
        return None;
    }
    let problem = format!("the disk of {} is full", path.display());
    Some(Failure::new(Cause::HostDiskFull, problem))
}
