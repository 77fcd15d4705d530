//! What a run would do, worked out with no network, GPU or Docker.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Fate, Plan};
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
    /// False while the repository has not been fetched: the patches are then not tried, and launches are an upper bound.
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
        let (task, samples, arms, patches_were_tried) =
            match Plan::new(task.clone(), home, Network::Forbidden) {
                Ok(mut plan) => {
                    plan.add_samples(choose(&plan.task)?)?;
                    let arms = plan.arms().len();
                    let samples = plan.samples.into_iter().map(|planned| {
                        let (status, error) = match planned.fate {
                            Fate::Measure => (None, None),
                            Fate::Settled(status, failure) => (Some(status), Some(failure.error)),
                        };
                        PreviewedSample {
                            tree: planned.tree,
                            repairs: planned.repairs,
                            status,
                            error,
                            ..untried(planned.sample)
                        }
                    });
                    (plan.task, samples.collect::<Vec<_>>(), arms, true)
                }
                Err(Error::UnknownCommit { .. }) if git::is_remote(&task.repo) => {
                    let samples = choose(&task)?;
                    let distinct: BTreeSet<_> = samples
                        .iter()
                        .map(|sample| sample.patch.trim_ascii())
                        .filter(|patch| !patch.is_empty())
                        .collect();
                    let arms = distinct.len() + 2;
                    (
                        task,
                        samples.into_iter().map(untried).collect(),
                        arms,
                        false,
                    )
                }
                Err(error) => return Err(error),
            };
        let arms = if samples.iter().any(|sample| sample.status.is_none()) {
            arms
        } else {
            0
        };
        let launches = Launches {
            arms,
            untimed: arms,
            timed_if_clear: arms * MIN_LAUNCHES,
            timed_at_limit: arms * max_launches as usize,
        };
        Ok(Self {
            task,
            patches_were_tried,
            samples,
            launches,
        })
    }
}

fn untried(
    Sample {
        item_id,
        agent,
        index,
        patch,
        ..
    }: Sample,
) -> PreviewedSample {
    let status = patch.trim_ascii().is_empty().then_some(Status::EmptyPatch);
    PreviewedSample {
        item_id,
        agent,
        sample_index: index,
        tree: None,
        repairs: Repairs::new(),
        status,
        error: None,
    }
}
