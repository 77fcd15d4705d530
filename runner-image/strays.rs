//! Ends the processes that outlive their job, including those that left its process group.

use std::fs::{self, DirEntry};
use std::process;
use std::time::{Duration, Instant};

use crate::sys::{self, Reaped};

/// A killed process that holds tens of gigabytes of GPU memory can take this long to go.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The wait between two rounds of kills. A child's exit cuts it short.
const PAUSE: Duration = Duration::from_millis(5);

/// Kills every descendant of the runner and waits until they are gone.
///
/// The runner inherits orphans, so killing its children again and again reaches every generation.
pub fn kill_all() {
    let started = Instant::now();
    while started.elapsed() < TIMEOUT {
        match sys::reap() {
            Reaped::NoChildren => return,
            Reaped::Child(..) => {}
            Reaped::AllRunning => {
                for pid in children() {
                    sys::signal_process(pid, sys::SIGKILL);
                }
                sys::poll(&[], PAUSE);
            }
        }
    }
}

fn children() -> Vec<u32> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| pid_if_child(&entry))
        .collect()
}

/// The process id of an entry of `/proc`, if it is a child of the runner.
fn pid_if_child(entry: &DirEntry) -> Option<u32> {
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    if parent_in(&stat)? == process::id() {
        Some(pid)
    } else {
        None
    }
}

/// Reads the parent's process id from a `stat` file: `pid (name) state ppid ...`.
///
/// A process chooses its own name, which can hold any bytes, so the name ends at the last `)`.
fn parent_in(stat: &[u8]) -> Option<u32> {
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    let after_name = str::from_utf8(after_name).ok()?;
    let parent = after_name.split_whitespace().nth(1)?;
    parent.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_process_cannot_hide_behind_its_name() {
        assert_eq!(
            super::parent_in(b"41 (x\xff) S 1 (y) R 40 41 41 0"),
            Some(40)
        );
    }
}
