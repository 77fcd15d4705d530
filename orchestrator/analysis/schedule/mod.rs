//! Decides what to launch, in which order, and when to stop.
//!
//! A sitting is a series of blocks, and a block launches each arm that is still open once. Block 0
//! is untimed. After each block the scheduler asks the same [`Judge`] that the report will ask, and
//! the next block has only the samples whose verdicts are still open, with the two references.
//!
//! [`blame`] decides whose fault a failed launch is. A [`LaunchBackend`] does the launching.

mod backend;
mod blame;
mod observed;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

pub use self::backend::{LaunchBackend, Stop, launch_with_retries};
pub use self::observed::Observed;
use crate::analysis::verdict::{Answer, Judge, Next, Rule, Sitting};
use crate::foundation::error::Result;
use crate::foundation::outcome::{Cause, Failure, Status};
use crate::foundation::phase::Phase;
use crate::trees::git::TreeId;

const UNTIMED_BLOCK: u32 = 0;

pub struct Scheduler<'b, B> {
    backend: &'b mut B,
    /// The evidence so far.
    sitting: Sitting,
    rule: Rule,
    /// Shuffles the arms of each timed block.
    shuffler: StdRng,
    /// The samples' arms, in their order.
    samples: Vec<TreeId>,
    states: BTreeMap<TreeId, State>,
    /// Set if the task itself turns out to be faulty, as when the human's answers are wrong.
    task_failure: Option<Failure>,
}

/// Where an arm stands.
#[derive(Clone, Debug, PartialEq)]
enum State {
    Measuring,
    /// Stored as a success. More evidence about the noise can still call for another launch.
    Settled,
    /// It has failed, but the parent has not run since, so the host may be to blame.
    Suspect(Failure),
    Failed(Failure),
}

/// How a sitting ended.
pub struct Conclusion {
    pub sitting: Sitting,
    pub parent_failure: Option<Failure>,
    pub human_failure: Option<Failure>,
}

impl<'b, B: LaunchBackend> Scheduler<'b, B> {
    /// `samples` are distinct trees. One of them may be the human's.
    pub fn new(
        backend: &'b mut B,
        sitting: Sitting,
        samples: Vec<TreeId>,
        rule: Rule,
        seed: u64,
    ) -> Self {
        let mut states = BTreeMap::new();
        for arm in samples.iter().chain([&sitting.parent, &sitting.human]) {
            states.insert(arm.clone(), State::Measuring);
        }
        Self {
            backend,
            sitting,
            rule,
            shuffler: StdRng::seed_from_u64(seed),
            samples,
            states,
            task_failure: None,
        }
    }

    pub async fn run(mut self) -> Result<Conclusion> {
        let mut block = UNTIMED_BLOCK;
        let mut arms = self.with_references(self.samples.clone());
        while !arms.is_empty() {
            self.run_block(&arms, block).await?;
            if !self.can_go_on() {
                break;
            }
            block += 1;
            arms = self.plan_block().await?;
            arms.shuffle(&mut self.shuffler);
        }

        self.test_host_for_suspects().await?;
        self.excuse_unfinished_samples().await?;
        Ok(Conclusion {
            parent_failure: self.failure_of(&self.sitting.parent),
            human_failure: self.failure_of(&self.sitting.human),
            sitting: self.sitting,
        })
    }

    /// Chooses the arms of the next timed block, and settles the samples that need no more
    /// launches.
    async fn plan_block(&mut self) -> Result<Vec<TreeId>> {
        let judge = Judge::new(&self.sitting, self.rule);
        let human_gain_may_show = self.is_alive(&self.sitting.human) && judge.human_gain_may_show();

        let mut open_samples = Vec::new();
        for arm in &self.samples {
            if !self.is_alive(arm) {
                continue;
            }
            match judge.judge(arm).next {
                Next::Launch => open_samples.push(arm.clone()),
                Next::References if human_gain_may_show => {}
                _ if self.states[arm] == State::Settled => {}
                _ => {
                    self.states.insert(arm.clone(), State::Settled);
                    self.backend.settle(arm, Status::Success, None).await?;
                }
            }
        }

        // The human's gain is worth knowing even if no sample waits for it, since the report says
        // whether the task can judge.
        let references_go_on = human_gain_may_show || self.is_validating();
        if open_samples.is_empty() && !references_go_on {
            return Ok(Vec::new());
        }
        Ok(self.with_references(open_samples))
    }

    /// A sitting with no samples is about the task itself, so it uses all the launches allowed.
    fn is_validating(&self) -> bool {
        let human = &self.sitting.human;
        self.samples.is_empty()
            && self.is_alive(human)
            && self.sitting.of(human).timed.len() < self.sitting.max_launches as usize
    }

    /// The parent, the human and these samples, each once, without the arms that have failed.
    fn with_references(&self, samples: Vec<TreeId>) -> Vec<TreeId> {
        let references = [self.sitting.parent.clone(), self.sitting.human.clone()];
        let mut arms = Vec::new();
        for arm in references.into_iter().chain(samples) {
            if self.is_alive(&arm) && !arms.contains(&arm) {
                arms.push(arm);
            }
        }
        arms
    }

    /// Launches each arm once, and keeps the evidence. It returns early if the sitting cannot go
    /// on.
    async fn run_block(&mut self, arms: &[TreeId], block: u32) -> Result<()> {
        if let Err(stop) = self.backend.begin_block(arms, block).await {
            return self.abandon_for(stop);
        }

        let phase = if block == UNTIMED_BLOCK {
            Phase::Untimed
        } else {
            Phase::Timed
        };
        let mut observations = BTreeMap::new();
        for arm in arms {
            if let Some(observed) = self.launch(arm, phase, block).await? {
                observations.insert(arm, observed);
            }
            if !self.can_go_on() {
                return Ok(());
            }
        }

        let parents = observations[&self.sitting.parent].clone();
        let mut sound_arms = Vec::new();
        for (arm, observed) in observations {
            let fault = observed.fault(&parents, &self.sitting.task);
            let Some(failure) = fault.or_else(|| self.backend.fault_beside_parent(arm)) else {
                self.keep_evidence(arm, block, observed);
                sound_arms.push(arm.clone());
                continue;
            };
            self.backend.reject(arm, &failure).await?;
            self.note_failure(arm, failure).await?;
            if !self.can_go_on() {
                return Ok(());
            }
        }
        self.note_wrong_answers(&sound_arms, block).await
    }

    /// Returns `None` if the launch failed.
    async fn launch(&mut self, arm: &TreeId, phase: Phase, block: u32) -> Result<Option<Observed>> {
        match launch_with_retries(self.backend, arm, phase, block).await {
            Ok(observed) => {
                if *arm == self.sitting.parent {
                    self.blame_suspects().await?;
                }
                Ok(Some(observed))
            }
            Err(Stop::Failed(failure)) => {
                self.note_failure(arm, failure).await?;
                Ok(None)
            }
            Err(Stop::Fatal(error)) => Err(error),
        }
    }

    fn keep_evidence(&mut self, arm: &TreeId, block: u32, observed: Observed) {
        let evidence = self.sitting.arms.entry(arm.clone()).or_default();
        if block == UNTIMED_BLOCK {
            evidence.answer = observed.answer;
            evidence.trace = observed.trace;
        } else {
            evidence.timed.insert(block, observed.rounds);
        }
    }

    /// One wrong answer is final. If it is the human's, the task can judge nobody.
    async fn note_wrong_answers(&mut self, arms: &[TreeId], block: u32) -> Result<()> {
        let differences = match self.backend.wrong_answers(arms, block).await {
            Ok(differences) => differences,
            Err(stop) => return self.abandon_for(stop),
        };
        for (arm, difference) in differences {
            // The built-in check leaves the samples `human_failed` instead.
            if arm == self.sitting.human && self.sitting.task.has_script() {
                let problem = format!("the human's answers are not the parent's: {difference}");
                self.abandon(arm.clone(), Failure::new(Cause::CheckFailed, problem));
            }
            let evidence = self.sitting.arms.entry(arm).or_default();
            evidence.answer = Some(Answer::wrong(difference));
        }
        Ok(())
    }

    fn can_go_on(&self) -> bool {
        self.is_alive(&self.sitting.parent) && self.task_failure.is_none()
    }

    fn is_alive(&self, arm: &TreeId) -> bool {
        matches!(self.states[arm], State::Measuring | State::Settled)
    }
}
