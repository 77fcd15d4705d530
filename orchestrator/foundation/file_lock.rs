//! Takes a file's exclusive lock without blocking the thread, so that a wait can be interrupted.
//!
//! The lock lasts until the file is dropped. A file system without locks holds nobody up.

use std::fs::{File, TryLockError};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(250);

/// False only while someone else holds the lock.
pub fn try_take(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// Waits until the lock is free, and takes it.
pub async fn take(file: &File) {
    while !try_take(file) {
        tokio::time::sleep(POLL).await;
    }
}
