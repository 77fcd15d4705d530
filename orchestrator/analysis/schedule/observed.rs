//! The part of a launch that decisions rest on, and what it must have in common with the parent's.

use crate::analysis::parse::{Expected, Reading};
use crate::analysis::verdict::{Answer, Round};
use crate::foundation::outcome::{Cause, Failure};
use crate::input::task::{Task, WorkloadEntry};
use crate::trees::reach::Trace;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// By workload.
    pub rounds: Vec<Round>,
    pub answer: Option<Answer>,
    pub trace: Option<Trace>,
}

impl Observed {
    /// What is wrong with a launch that looked sound until it was held against the parent's of the same block.
    pub fn fault(&self, parents: &Self, task: &Task) -> Option<Failure> {
        let traces = self.trace.as_ref().zip(parents.trace.as_ref());
        if traces.is_some_and(|(ours, parents)| !ours.witnessed.is_superset(&parents.witnessed)) {
            return Some(Failure::new(
                Cause::ForgedResult,
                "the result in the output is not one that the benchmark printed",
            ));
        }
        let mut rounds = task
            .workloads
            .iter()
            .zip(self.rounds.iter().zip(&parents.rounds));
        rounds.find_map(|(workload, (ours, parents))| {
            round_fault(workload, &ours.reading, &parents.reading)
        })
    }
}

fn round_fault(workload: &WorkloadEntry, ours: &Reading, parents: &Reading) -> Option<Failure> {
    let counts = [
        (&ours.successful_requests, &parents.successful_requests),
        (&ours.generated_tokens, &parents.generated_tokens),
    ];
    if ours.results > parents.results {
        let problem = format!(
            "the output holds {} results where the parent's holds {}",
            ours.results, parents.results
        );
        Some(Failure::new(Cause::ForgedResult, problem))
    } else if counts
        .iter()
        .any(|(ours, parents)| ours.is_none() && parents.is_some())
    {
        Some(Failure::new(
            Cause::NoMetrics,
            "the result lacks a count of requests or tokens that the parent's has",
        ))
    } else {
        Expected::from_parent(workload.kind, &workload.command, parents).shortfall(ours)
    }
}
