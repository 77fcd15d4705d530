//! Ends the processes that outlive their job, including those that left its process group.

use std::fs;
use std::time::{Duration, Instant};

use crate::sys::{self, Reaped};

/// A killed process that holds tens of gigabytes of GPU memory can take this long to go.
const TIMEOUT: Duration = Duration::from_secs(60);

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
                children().for_each(|pid| sys::signal_process(pid, sys::SIGKILL));
                sys::poll(&[], Duration::from_millis(5));
            }
        }
    }
}

fn children() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| {
            let entry = entry.ok()?;
            let pid = entry.file_name().to_str()?.parse().ok()?;
            (parent_in(&fs::read(entry.path().join("stat")).ok()?)? == std::process::id())
                .then_some(pid)
        })
}

/// The file reads `pid (name) state ppid ...`, and a process chooses its own name.
fn parent_in(stat: &[u8]) -> Option<u32> {
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(after_name)
        .ok()?
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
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
