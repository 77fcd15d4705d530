//! What a verdict rests on: the good launches of one sitting, without their logs.

use std::collections::BTreeMap;

use crate::git::TreeId;
use crate::metric::Metrics;
use crate::parse::Reading;
use crate::reach::Trace;
use crate::task::Task;

#[derive(Clone, Debug)]
pub struct Sitting {
    pub task: Task,
    pub parent: TreeId,
    pub human: TreeId,
    /// The most timed launches that one sample may have.
    pub max_launches: u32,
    pub arms: BTreeMap<TreeId, Evidence>,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// From the untimed launch, if the task has a check.
    pub answer: Option<Answer>,
    /// From the untimed launch.
    pub trace: Option<Trace>,
    /// By block, then by workload.
    pub timed: BTreeMap<u32, Vec<Round>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub exited_well: bool,
    pub output: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub reading: Reading,
    /// By the runner's clock.
    pub wall_s: f64,
}

impl Sitting {
    pub fn of(&self, arm: &TreeId) -> &Evidence {
        static NONE: Evidence = Evidence { answer: None, trace: None, timed: BTreeMap::new() };
        self.arms.get(arm).unwrap_or(&NONE)
    }

    /// The median of each metric of the primary workload, over an arm's timed launches.
    pub fn medians(&self, arm: &TreeId) -> Metrics {
        let mut values = BTreeMap::<_, Vec<f64>>::new();
        let primary = self.of(arm).timed.values().filter_map(|rounds| rounds.first());
        for (metric, value) in primary.flat_map(|round| &round.reading.metrics) {
            values.entry(*metric).or_default().push(*value);
        }
        let median = |mut values: Vec<f64>| {
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        values.into_iter().map(|(metric, values)| (metric, median(values))).collect()
    }
}
