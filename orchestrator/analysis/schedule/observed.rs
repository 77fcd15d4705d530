//! The part of a launch that decisions rest on, and what it must have in common with the parent's.

use crate::analysis::parse::{Count, Reading};
use crate::analysis::verdict::{Answer, Round};
use crate::foundation::outcome::{Cause, Failure};
use crate::input::task::{Task, WorkloadEntry};
use crate::trees::reach::Trace;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// One for each workload.
    pub rounds: Vec<Round>,
    /// What the task's check printed, in an untimed launch.
    pub answer: Option<Answer>,
    /// Which changed functions ran, in an untimed launch.
    pub trace: Option<Trace>,
}

impl Observed {
    /// Finds a fault that shows only beside the parent's launch of the same block.
    pub fn fault(&self, parents: &Self, task: &Task) -> Option<Failure> {
        if let Some(our_trace) = &self.trace
            && let Some(parents_trace) = &parents.trace
            && !our_trace.witnessed.is_superset(&parents_trace.witnessed)
        {
            let problem = "the result in the output is not one that the benchmark printed";
            return Some(Failure::new(Cause::ForgedResult, problem));
        }
        let pairs = self.rounds.iter().zip(&parents.rounds);
        for (workload, (ours, parents)) in task.workloads.iter().zip(pairs) {
            let is_scored = task.has_built_in_check() && task.is_served(workload);
            if let Some(failure) = round_fault(workload, is_scored, &ours.reading, &parents.reading)
            {
                return Some(failure);
            }
        }
        None
    }
}

fn round_fault(
    workload: &WorkloadEntry,
    is_scored: bool,
    ours: &Reading,
    parents: &Reading,
) -> Option<Failure> {
    if ours.results != parents.results {
        let problem = format!(
            "the output holds {} results where the parent's holds {}",
            ours.results, parents.results
        );
        // With fewer, a case was skipped, and the one before it may have been read in its place.
        let cause = if ours.results > parents.results {
            Cause::ForgedResult
        } else {
            Cause::NoMetrics
        };
        return Some(Failure::new(cause, problem));
    }
    if is_missing(&ours.successful_requests, &parents.successful_requests)
        || is_missing(&ours.generated_tokens, &parents.generated_tokens)
    {
        let problem = "the result lacks a count of requests or tokens that the parent's has";
        return Some(Failure::new(Cause::NoMetrics, problem));
    }
    workload.expected_beside(parents, is_scored).shortfall(ours)
}

fn is_missing(ours: &Option<Count>, parents: &Option<Count>) -> bool {
    ours.is_none() && parents.is_some()
}
