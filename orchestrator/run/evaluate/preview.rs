//! What a run would do, worked out with no network, GPU or Docker.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Fate, Plan, PlannedSample};
use crate::analysis::verdict::MIN_LAUNCHES;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::outcome::Status;
use crate::input::samples::{Agent, Sample};
use crate::input::task::Task;
use crate::trees::git::{self, Network, TreeId};
use crate::trees::patch::Repairs;

#[derive(Serialize)]
pub struct Preview {
    pub task: Task,
    /// False until the repository has been fetched. The launches are then an upper bound.
    pub patches_were_tried: bool,
    pub samples: Vec<PreviewedSample>,
    pub launches: Launches,
}

#[derive(Serialize)]
pub struct PreviewedSample {
    pub item_id: String,
    #[serde(flatten)]
    pub agent: Agent,
    pub sample_index: u32,
    pub tree: Option<TreeId>,
    pub repairs: Repairs,
    /// `None` if only launches can tell.
    pub status: Option<Status>,
    pub error: Option<String>,
}

/// How many launches the run would make.
#[derive(Serialize)]
pub struct Launches {
    /// Distinct trees, with the parent and the human.
    pub arms: usize,
    pub untimed: usize,
    /// If every arm runs and every verdict is clear at once.
    pub timed_if_clear: usize,
    /// If every arm goes to the limit.
    pub timed_at_limit: usize,
}

impl Preview {
    /// `choose` gives the samples, once the task's commits are known.
    pub fn new(
        task: Task,
        home: &Home,
        max_launches: u32,
        choose: impl FnOnce(&Task) -> Result<Vec<Sample>>,
    ) -> Result<Self> {
        match Plan::new(task.clone(), home, Network::Forbidden) {
            Ok(mut plan) => {
                plan.add_samples(choose(&plan.task)?)?;
                Ok(Self::of_plan(plan, max_launches))
            }
            Err(Error::UnknownCommit { .. }) if git::is_remote(&task.repo) => {
                let samples = choose(&task)?;
                Ok(Self::without_repository(task, samples, max_launches))
            }
            Err(error) => Err(error),
        }
    }

    fn of_plan(plan: Plan, max_launches: u32) -> Self {
        let arms = plan.arms().len();
        let samples: Vec<_> = plan
            .samples
            .into_iter()
            .map(PreviewedSample::tried)
            .collect();
        Self {
            task: plan.task,
            patches_were_tried: true,
            launches: Launches::new(&samples, arms, max_launches),
            samples,
        }
    }

    /// Each distinct patch is taken to apply, and to give a tree of its own.
    fn without_repository(task: Task, samples: Vec<Sample>, max_launches: u32) -> Self {
        let distinct_patches: BTreeSet<&[u8]> = samples
            .iter()
            .map(|sample| sample.patch.trim_ascii())
            .filter(|patch| !patch.is_empty())
            .collect();
        let references = 2;
        let arms = distinct_patches.len() + references;
        let samples: Vec<_> = samples.into_iter().map(PreviewedSample::untried).collect();
        Self {
            task,
            patches_were_tried: false,
            launches: Launches::new(&samples, arms, max_launches),
            samples,
        }
    }
}

impl PreviewedSample {
    fn tried(planned: PlannedSample) -> Self {
        let mut previewed = Self {
            tree: planned.tree,
            repairs: planned.repairs,
            status: None,
            ..Self::untried(planned.sample)
        };
        if let Fate::Settled(status, failure) = planned.fate {
            previewed.status = Some(status);
            previewed.error = Some(failure.error);
        }
        previewed
    }

    fn untried(sample: Sample) -> Self {
        let is_empty = sample.patch.trim_ascii().is_empty();
        Self {
            item_id: sample.item_id,
            agent: sample.agent,
            sample_index: sample.index,
            tree: None,
            repairs: Repairs::new(),
            status: is_empty.then_some(Status::EmptyPatch),
            error: None,
        }
    }
}

impl Launches {
    fn new(samples: &[PreviewedSample], arms: usize, max_launches: u32) -> Self {
        // If every sample is settled already, not even the references are launched.
        let any_is_measured = samples.iter().any(|sample| sample.status.is_none());
        let arms = if any_is_measured { arms } else { 0 };
        Self {
            arms,
            untimed: arms,
            timed_if_clear: arms * MIN_LAUNCHES,
            timed_at_limit: arms * max_launches as usize,
        }
    }
}
