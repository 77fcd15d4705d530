//! Keeps the jobs within a limit of memory, where no container does.
//!
//! A rented pod gives no right to make a cgroup, and a limit on address space would break CUDA. So
//! the runner adds up what the jobs hold, several times a second.

use std::fs;
use std::time::{Duration, Instant};

use crate::processes;

const INTERVAL: Duration = Duration::from_millis(100);

pub struct MemoryWatch {
    limit: u64,
    pub next_look: Instant,
}

impl MemoryWatch {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            next_look: Instant::now(),
        }
    }

    /// Looks if it is time to. Mapped files do not count, since the kernel can drop their pages.
    pub fn finds_excess(&mut self) -> bool {
        if Instant::now() < self.next_look {
            return false;
        }
        self.next_look = Instant::now() + INTERVAL;

        // The quick sum counts a shared page once for each process, so it can only be too high.
        let processes = processes::descendants();
        let quick: u64 = processes.iter().copied().map(resident).sum();
        if quick <= self.limit {
            return false;
        }
        let exact: u64 = processes.iter().copied().map(proportional).sum();
        exact > self.limit
    }
}

fn resident(process: u32) -> u64 {
    bytes_in(process, "status", ["RssAnon:", "RssShmem:"]).unwrap_or(0)
}

/// A process can close this file to others. All that is resident then counts.
fn proportional(process: u32) -> u64 {
    bytes_in(process, "smaps_rollup", ["Pss_Anon:", "Pss_Shmem:"])
        .unwrap_or_else(|| resident(process))
}

/// Adds up lines such as `RssAnon:  1024 kB`.
fn bytes_in(process: u32, file: &str, labels: [&str; 2]) -> Option<u64> {
    let contents = fs::read(format!("/proc/{process}/{file}")).ok()?;
    let text = String::from_utf8_lossy(&contents);
    let mut kibibytes = 0;
    for label in labels {
        let value = text.lines().find_map(|line| line.strip_prefix(label))?;
        kibibytes += value.split_whitespace().next()?.parse::<u64>().ok()?;
    }
    Some(kibibytes << 10)
}
