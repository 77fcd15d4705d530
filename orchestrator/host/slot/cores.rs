//! Sets of CPU cores, as Linux numbers them.

use std::collections::BTreeSet;
use std::io;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cores(pub BTreeSet<usize>);

impl Cores {
    /// Keeps a process on these cores, with all that it starts from now on. `None` is the calling thread.
    pub fn confine(&self, process: Option<u32>) -> io::Result<()> {
        let mut set = CpuSet::new();
        self.0.iter().for_each(|core| set.set(*core));
        Ok(sched_setaffinity(
            process.and_then(|id| Pid::from_raw(id as i32)),
            &set,
        )?)
    }
}

/// The cores that evalk may use, with the hardware threads of each physical core together.
pub fn physical_cores() -> Vec<Vec<usize>> {
    let allowed = sched_getaffinity(None).ok();
    let is_allowed = |core: &usize| allowed.as_ref().map_or(*core == 0, |set| set.is_set(*core));
    let first_sibling = |core: usize| {
        let list = std::fs::read_to_string(format!(
            "/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list"
        ));
        list.ok()
            .and_then(|list| list.trim().split([',', '-']).next()?.parse().ok())
            .unwrap_or(core)
    };
    let mut cores: Vec<_> = (0..CpuSet::MAX_CPU)
        .filter(is_allowed)
        .map(|core| (first_sibling(core), core))
        .collect();
    cores.sort();
    cores
        .chunk_by(|a, b| a.0 == b.0)
        .map(|threads| threads.iter().map(|(_, core)| *core).collect())
        .collect()
}

impl FromIterator<usize> for Cores {
    fn from_iter<I: IntoIterator<Item = usize>>(cores: I) -> Self {
        Self(cores.into_iter().collect())
    }
}

/// As a cpuset: `0-3,8`.
impl std::fmt::Display for Cores {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cores: Vec<_> = self.0.iter().collect();
        let range = |run: &[&usize]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        f.write_str(
            &cores
                .chunk_by(|a, b| *a + 1 == **b)
                .map(range)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}
