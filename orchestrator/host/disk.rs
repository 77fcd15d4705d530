//! How much room there is.

use std::path::Path;

use crate::foundation::outcome::{Cause, Failure};

/// With less than this free, any write may fail.
const FULL: u64 = 16 << 20;

/// In bytes, on the disk that holds `path`, or would.
pub fn free(path: &Path) -> Option<u64> {
    let found = path
        .ancestors()
        .find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    Some(found.f_bavail.saturating_mul(found.f_frsize))
}

/// Asked once a launch's own files are gone, so that a patch cannot have caused it.
pub fn host_fault(path: &Path) -> Option<Failure> {
    let full = free(path).is_some_and(|free| free < FULL);
    full.then(|| {
        Failure::new(
            Cause::HostDiskFull,
            format!("the disk of {} is full", path.display()),
        )
    })
}
