//! Sets of CPU cores, as Linux numbers them: each hardware thread counts as a core.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, fs, io};

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cores(pub BTreeSet<usize>);

impl Cores {
    /// Keeps a process on these cores, and all that it starts later. `None` is the calling thread.
    pub fn confine(&self, process: Option<u32>) -> io::Result<()> {
        let mut set = CpuSet::new();
        for core in &self.0 {
            set.set(*core);
        }
        let pid = process.and_then(|id| Pid::from_raw(id as i32));
        Ok(sched_setaffinity(pid, &set)?)
    }

    /// Keeps the calling thread on these cores while it starts a process, which inherits them.
    pub(crate) fn while_confined<T>(&self, start: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let before = sched_getaffinity(None)?;
        self.confine(None)?;
        let started = start();
        sched_setaffinity(None, &before)?;
        started
    }
}

/// The cores that evalk may use, in one list for each physical core.
pub fn physical_cores() -> Vec<Vec<usize>> {
    let mut by_first_sibling = BTreeMap::<usize, Vec<usize>>::new();
    for core in allowed_cores() {
        let first = first_sibling(core).unwrap_or(core);
        by_first_sibling.entry(first).or_default().push(core);
    }
    by_first_sibling.into_values().collect()
}

fn allowed_cores() -> Vec<usize> {
    let Ok(allowed) = sched_getaffinity(None) else {
        return vec![0];
    };
    (0..CpuSet::MAX_CPU)
        .filter(|core| allowed.is_set(*core))
        .collect()
}

/// The lowest-numbered hardware thread of the physical core that `core` belongs to.
fn first_sibling(core: usize) -> Option<usize> {
    let path = format!("/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list");
    let siblings = fs::read_to_string(path).ok()?;
    let first = siblings.trim().split([',', '-']).next()?;
    first.parse().ok()
}

impl FromIterator<usize> for Cores {
    fn from_iter<I: IntoIterator<Item = usize>>(cores: I) -> Self {
        Self(cores.into_iter().collect())
    }
}

/// As a cpuset: `0-3,8`.
impl fmt::Display for Cores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cores: Vec<usize> = self.0.iter().copied().collect();
        let mut ranges = Vec::new();
        for consecutive in cores.chunk_by(|core, next| core + 1 == *next) {
            ranges.push(match consecutive {
                [first, .., last] => format!("{first}-{last}"),
                _ => consecutive[0].to_string(),
            });
        }
        f.write_str(&ranges.join(","))
    }
}
