//! What a verdict rests on: the good launches of one sitting, without their logs.

use std::collections::BTreeMap;

use crate::analysis::parse::{Count, Reading};
use crate::foundation::metric::{Metric, Metrics};
use crate::input::task::Task;
use crate::trees::git::TreeId;
use crate::trees::reach::Trace;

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
    /// From the untimed launch, if the task has a check. A script's wrong answer, in any launch, takes its place.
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

impl Answer {
    /// Stands for a script's wrong answer. Like a check that failed, it equals no answer of the parent's.
    pub(crate) fn wrong(difference: String) -> Self {
        Self {
            exited_well: false,
            output: difference.into_bytes(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub reading: Reading,
    /// By the runner's clock.
    pub wall_s: f64,
    /// Of the slot's GPUs, while it measured.
    pub power_w: Option<f64>,
}

impl Round {
    /// The rounds of one workload in one launch are not independent, so they count as one: with the median of each
    /// figure, and the worst of each count.
    pub fn combine(rounds: Vec<Self>) -> Self {
        let least = |count: fn(&Reading) -> &Option<Count>| {
            rounds
                .iter()
                .map(|round| count(&round.reading))
                .min_by_key(|count| count.as_ref().map(|count| count.value))
                .cloned()
                .flatten()
        };
        let reading = Reading {
            metrics: medians(rounds.iter()),
            successful_requests: least(|reading| &reading.successful_requests),
            failed_requests: None,
            generated_tokens: least(|reading| &reading.generated_tokens),
            results: rounds
                .iter()
                .map(|round| round.reading.results)
                .max()
                .unwrap_or(0),
        };
        let wall_s = median(rounds.iter().map(|round| round.wall_s)).unwrap_or(0.0);
        Self {
            reading,
            wall_s,
            power_w: median(rounds.iter().filter_map(|round| round.power_w)),
        }
    }

    pub fn tokens_per_joule(&self) -> Option<f64> {
        Some(
            self.reading
                .metrics
                .get(&Metric::OutputTokenThroughputTokS)?
                / self.power_w.filter(|power| *power > 0.0)?,
        )
    }
}

impl Sitting {
    pub fn of(&self, arm: &TreeId) -> &Evidence {
        static NONE: Evidence = Evidence {
            answer: None,
            trace: None,
            timed: BTreeMap::new(),
        };
        self.arms.get(arm).unwrap_or(&NONE)
    }

    /// The median of each metric of the primary workload, over an arm's timed launches.
    pub fn medians(&self, arm: &TreeId) -> Metrics {
        medians(self.primary_rounds(arm))
    }

    pub fn primary_rounds(&self, arm: &TreeId) -> impl Iterator<Item = &Round> {
        self.of(arm)
            .timed
            .values()
            .filter_map(|rounds| rounds.first())
    }
}

fn medians<'r>(rounds: impl Iterator<Item = &'r Round>) -> Metrics {
    let mut values = BTreeMap::<_, Vec<f64>>::new();
    for (metric, value) in rounds.flat_map(|round| &round.reading.metrics) {
        values.entry(*metric).or_default().push(*value);
    }
    values
        .into_iter()
        .filter_map(|(metric, values)| Some((metric, median(values)?)))
        .collect()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some(
        values
            .get(values.len() / 2)?
            .midpoint(values[(values.len() - 1) / 2]),
    )
}
