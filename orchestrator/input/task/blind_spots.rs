//! Finds the guards that cannot apply to a task, as far as its definition shows.

use std::collections::BTreeSet;

use super::{Task, Workload};
use crate::foundation::outcome::Caveat;

/// The variable in which a client finds its secret seed.
pub const SEED_VARIABLE: &str = "EVALK_SEED";

impl Task {
    /// A client in the repository may read its seed itself, which only the repository can show.
    pub(crate) fn blind_spots(&self) -> BTreeSet<Caveat> {
        let mut found = BTreeSet::new();
        match self.primary_workload() {
            Workload::Script(_) => {}
            Workload::Offline(_) => {
                found.insert(Caveat::SameProcess);
            }
            Workload::Probe(_) => {
                found.insert(Caveat::TimedUnchecked);
            }
            Workload::Client(benchmark) => {
                if !self.has_built_in_check() {
                    found.insert(Caveat::TimedUnchecked);
                }
                if !self.gives_seeds() || !self.names_seed(benchmark.command) {
                    found.insert(Caveat::Unseeded);
                }
            }
        }
        if self.has_dummy_weights() {
            found.insert(Caveat::DummyWeights);
        }
        found
    }

    /// A task file from before there were seeds may set that variable for itself.
    pub(crate) fn gives_seeds(&self) -> bool {
        !self.env.contains_key(SEED_VARIABLE)
    }

    fn names_seed(&self, command: &str) -> bool {
        let mut files = self.own_files().values();
        command.contains(SEED_VARIABLE)
            || files.any(|file| String::from_utf8_lossy(file.bytes()).contains(SEED_VARIABLE))
    }
}
