//! The home's folder of logs: their names, their limits, and the removal of old ones.
//!
//! Several processes use the folder at once, with no lock on it. Each grows its own file a step at
//! a time, and before each step counts every running log as one step larger than it is.

use std::fs::{self, DirEntry, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use jiff::Timestamp;
use regex::Regex;

use crate::foundation::text::MIB;

const KIB: usize = 1024;

/// Matches what [`new_name`] returns. A file with any other name is not evalk's.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[0-9]{8}T[0-9]{6}Z-[a-z-]+-[0-9a-f]{8}\.log$").expect("a valid pattern")
});

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of all logs together.
    pub folder_bytes: usize,
    /// The number of logs, which bounds the time that it takes to look at them all.
    pub files: usize,
    /// Of one log.
    pub file_bytes: usize,
    /// How much a log may grow before it looks at the folder again.
    pub step_bytes: usize,
    /// How much of a log's start is never cut.
    pub start_bytes: usize,
}

impl Limits {
    pub const USUAL: Self = Self {
        folder_bytes: 64 * MIB,
        files: 500,
        file_bytes: 16 * MIB,
        step_bytes: 256 * KIB,
        start_bytes: 64 * KIB,
    };

    #[cfg(test)]
    pub const SMALL: Self = Self {
        folder_bytes: 32 * KIB,
        files: 20,
        file_bytes: 8 * KIB,
        step_bytes: KIB,
        start_bytes: KIB / 4,
    };
}

/// A log that was found in the folder.
struct Found {
    path: PathBuf,
    size: usize,
    modified: SystemTime,
    is_running: bool,
}

/// The random part tells apart commands that start in the same second, perhaps on different nodes.
pub fn new_name(command: &str) -> String {
    let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    format!("{time}-{command}-{:08x}.log", rand::random::<u32>())
}

/// Removes the oldest logs of ended commands until every running command has room for another step.
/// Returns how many bytes the running ones will take after that step.
pub fn prune(folder: &Path, limits: Limits) -> io::Result<usize> {
    let mut running_bytes = 0;
    let mut files = 0;
    let mut ended = Vec::new();
    for entry in fs::read_dir(folder)? {
        let Some(log) = examine(&entry?) else {
            continue;
        };
        files += 1;
        if log.is_running {
            running_bytes += log.size + limits.step_bytes;
        } else {
            ended.push(log);
        }
    }

    let mut total_bytes = running_bytes + ended.iter().map(|log| log.size).sum::<usize>();
    ended.sort_by_key(|log| log.modified);
    for log in ended {
        if total_bytes <= limits.folder_bytes && files <= limits.files {
            break;
        }
        // Another process may have removed it first.
        let _ = fs::remove_file(&log.path);
        total_bytes -= log.size;
        files -= 1;
    }
    Ok(running_bytes)
}

/// `None` for anything but a log that this user can read.
fn examine(entry: &DirEntry) -> Option<Found> {
    let metadata = entry.metadata().ok()?;
    if !metadata.is_file() || !NAME.is_match(entry.file_name().to_str()?) {
        return None;
    }
    let file = File::open(entry.path()).ok()?;
    Some(Found {
        path: entry.path(),
        size: metadata.len() as usize,
        modified: metadata.modified().ok()?,
        is_running: matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
    })
}
