//! Decides what to launch, in which order, when to stop, and whose fault a failure is.

mod observed;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

pub use self::observed::Observed;
use crate::analysis::verdict::{Answer, Judge, Next, Rule, Sitting};
use crate::foundation::error::Result;
use crate::foundation::outcome::{Cause, Failure, Status};
use crate::foundation::phase::Phase;
use crate::trees::git::TreeId;

/// What the scheduler can have done. `Err` means that results can no longer be kept, and ends the sitting.
#[allow(
    async_fn_in_trait,
    reason = "one task drives a sitting, so its futures need not be Send"
)]
pub trait LaunchBackend {
    /// Launches an arm, first building its image if it has none, and stores the launch.
    async fn launch(
        &mut self,
        arm: &TreeId,
        phase: Phase,
        block: u32,
    ) -> Result<Result<Observed, Failure>>;

    /// Makes what all the arms of a block share. A failure is no arm's fault, and ends the sitting.
    #[doc(hidden)]
    async fn begin_block(&mut self, _arms: &[TreeId], _block: u32) -> Result<Result<(), Failure>> {
        Ok(Ok(()))
    }

    /// Those of these arms whose scripts answered wrongly in this block, each with its first difference. A failure is no
    /// arm's fault, and ends the sitting.
    #[doc(hidden)]
    async fn wrong_answers(
        &mut self,
        _arms: &[TreeId],
        _block: u32,
    ) -> Result<Result<BTreeMap<TreeId, String>, Failure>> {
        Ok(Ok(BTreeMap::new()))
    }

    /// Waits before a launch is tried again. Attempts count from 0.
    async fn back_off(&mut self, _failure: &Failure, _attempt: u32) {}

    /// Marks an arm's last launch as failed after all.
    async fn reject(&mut self, arm: &TreeId, failure: &Failure) -> Result<()>;

    /// Stores the outcome of the samples that have this tree. A later call for the same tree supersedes it.
    async fn settle(
        &mut self,
        arm: &TreeId,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()>;
}

pub struct Scheduler<'l, L> {
    backend: &'l mut L,
    sitting: Sitting,
    rule: Rule,
    order: StdRng,
    /// The samples' arms, in their order.
    samples: Vec<TreeId>,
    states: BTreeMap<TreeId, State>,
    /// Why the task itself can judge nothing more, if that has come to light.
    task_failure: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq)]
enum State {
    Measuring,
    /// Stored as a success. More evidence about the noise can still call for another launch.
    Settled,
    /// Failed, but the parent has not run since, so the host may be to blame.
    Suspect(Failure),
    Failed(Failure),
}

pub struct Conclusion {
    pub sitting: Sitting,
    pub parent_failure: Option<Failure>,
    pub human_failure: Option<Failure>,
}

impl<'l, L: LaunchBackend> Scheduler<'l, L> {
    /// `samples` are distinct trees. One of them may be the human's.
    pub fn new(
        backend: &'l mut L,
        sitting: Sitting,
        samples: Vec<TreeId>,
        rule: Rule,
        seed: u64,
    ) -> Self {
        let arms = samples.iter().chain([&sitting.parent, &sitting.human]);
        let states = arms.map(|arm| (arm.clone(), State::Measuring)).collect();
        Self {
            backend,
            sitting,
            rule,
            order: StdRng::seed_from_u64(seed),
            samples,
            states,
            task_failure: None,
        }
    }

    pub async fn run(mut self) -> Result<Conclusion> {
        let mut block = 0;
        let mut arms = self.with_references(self.samples.clone());
        while !arms.is_empty() && self.run_block(&arms, block).await? {
            block += 1;
            arms = self.plan_block().await?;
            arms.shuffle(&mut self.order);
        }
        let parent = self.sitting.parent.clone();
        let suspects = self
            .states
            .values()
            .any(|state| matches!(state, State::Suspect(_)));
        if suspects && self.is_alive(&parent) && self.task_failure.is_none() {
            self.launch(&parent, Phase::Control, 0).await?;
        }
        if let Some(failure) = self.task_failure.clone().or_else(|| self.parent_failure()) {
            for arm in self.in_state(|state| matches!(state, State::Measuring | State::Suspect(_)))
            {
                self.backend
                    .settle(&arm, Status::InfraError, Some(&failure))
                    .await?;
            }
        }
        let [parent_failure, human_failure] =
            [&parent, &self.sitting.human].map(|arm| match &self.states[arm] {
                State::Suspect(failure) | State::Failed(failure) => Some(failure.clone()),
                _ => None,
            });
        Ok(Conclusion {
            sitting: self.sitting,
            parent_failure,
            human_failure,
        })
    }

    fn parent_failure(&self) -> Option<Failure> {
        match &self.states[&self.sitting.parent] {
            State::Failed(failure) if failure.cause.is_host_fault() => Some(failure.clone()),
            State::Failed(failure) => Some(failure.within("the parent fails")),
            _ => None,
        }
    }

    /// The arms of the next timed block. Samples that need no more are stored as they are found.
    async fn plan_block(&mut self) -> Result<Vec<TreeId>> {
        let judge = Judge::new(&self.sitting, self.rule);
        let human_gain_may_show = self.is_alive(&self.sitting.human) && judge.human_gain_may_show();
        // Worth knowing even if no sample waits for it: the report says whether the task can judge.
        let references_go_on =
            human_gain_may_show || (self.samples.is_empty() && self.wants_references());
        let mut wanted = Vec::new();
        for arm in self.in_state(|state| matches!(state, State::Measuring | State::Settled)) {
            match judge.judge(&arm).next {
                Next::Launch => wanted.push(arm),
                Next::References if human_gain_may_show => {}
                _ if self.states.insert(arm.clone(), State::Settled) == Some(State::Measuring) => {
                    self.backend.settle(&arm, Status::Success, None).await?;
                }
                _ => {}
            }
        }
        Ok(if wanted.is_empty() && !references_go_on {
            wanted
        } else {
            self.with_references(wanted)
        })
    }

    /// With no samples, the sitting is about the task itself, and the references get all the launches allowed.
    fn wants_references(&self) -> bool {
        let Sitting {
            human,
            max_launches,
            ..
        } = &self.sitting;
        self.is_alive(human) && self.sitting.of(human).timed.len() < *max_launches as usize
    }

    fn with_references(&self, samples: Vec<TreeId>) -> Vec<TreeId> {
        let mut arms = Vec::new();
        for arm in [self.sitting.parent.clone(), self.sitting.human.clone()]
            .into_iter()
            .chain(samples)
        {
            if self.is_alive(&arm) && !arms.contains(&arm) {
                arms.push(arm);
            }
        }
        arms
    }

    /// Launches each arm once. Block 0 is the untimed one. Says whether the sitting can go on.
    async fn run_block(&mut self, arms: &[TreeId], block: u32) -> Result<bool> {
        let phase = if block == 0 {
            Phase::Untimed
        } else {
            Phase::Timed
        };
        if let Err(failure) = self.backend.begin_block(arms, block).await? {
            self.abandon(self.sitting.parent.clone(), failure);
            return Ok(false);
        }
        let mut observations = BTreeMap::new();
        for arm in arms {
            match self.launch(arm, phase, block).await? {
                Some(observed) => drop(observations.insert(arm, observed)),
                None if !self.is_alive(&self.sitting.parent) => return Ok(false),
                None => {}
            }
        }
        let parents = observations[&self.sitting.parent].clone();
        let mut sound = Vec::new();
        for (arm, observed) in observations {
            if let Some(failure) = observed.fault(&parents, &self.sitting.task) {
                self.backend.reject(arm, &failure).await?;
                self.note_failure(arm, failure).await?;
                if *arm == self.sitting.parent {
                    return Ok(false);
                }
                continue;
            }
            sound.push(arm.clone());
            if block == 0 {
                let evidence = self.sitting.arms.entry(arm.clone()).or_default();
                (evidence.answer, evidence.trace) = (observed.answer, observed.trace);
            } else {
                self.sitting
                    .arms
                    .entry(arm.clone())
                    .or_default()
                    .timed
                    .insert(block, observed.rounds);
            }
        }
        self.note_wrong_answers(&sound, block).await
    }

    /// One wrong answer is final. Says whether the sitting can go on, which it cannot if the answer is the human's.
    async fn note_wrong_answers(&mut self, arms: &[TreeId], block: u32) -> Result<bool> {
        let differences = match self.backend.wrong_answers(arms, block).await? {
            Ok(differences) => differences,
            Err(failure) => {
                self.abandon(self.sitting.parent.clone(), failure);
                return Ok(false);
            }
        };
        for (arm, difference) in differences {
            if arm == self.sitting.human {
                let problem = format!("the human's answers are not the parent's: {difference}");
                self.abandon(arm.clone(), Failure::new(Cause::CheckFailed, problem));
            }
            self.sitting.arms.entry(arm).or_default().answer = Some(Answer::wrong(difference));
        }
        Ok(self.task_failure.is_none())
    }

    /// Ends the sitting for a fault of the task, which shows in this reference.
    fn abandon(&mut self, reference: TreeId, failure: Failure) {
        self.states
            .insert(reference, State::Failed(failure.clone()));
        self.task_failure = Some(failure);
    }

    async fn launch(&mut self, arm: &TreeId, phase: Phase, block: u32) -> Result<Option<Observed>> {
        let result = launch_with_retries(self.backend, arm, phase, block).await?;
        match &result {
            Ok(_) if *arm == self.sitting.parent => self.blame_suspects().await?,
            Ok(_) => {}
            Err(failure) => self.note_failure(arm, failure.clone()).await?,
        }
        Ok(result.ok())
    }

    async fn note_failure(&mut self, arm: &TreeId, failure: Failure) -> Result<()> {
        // Without the human, the samples would be judged `human_failed` for a fault of the host.
        if failure.cause.holds_up_everything()
            || failure.cause.is_host_fault() && *arm == self.sitting.human
        {
            self.states
                .insert(self.sitting.parent.clone(), State::Failed(failure));
            return Ok(());
        }
        if failure.cause.is_host_fault() && self.samples.contains(arm) {
            self.backend
                .settle(arm, Status::InfraError, Some(&failure))
                .await?;
        }
        let is_final = failure.cause.is_host_fault() || !self.samples.contains(arm);
        self.states.insert(
            arm.clone(),
            if is_final {
                State::Failed(failure)
            } else {
                State::Suspect(failure)
            },
        );
        Ok(())
    }

    /// The parent has just passed the steps that the suspects failed, on the same host.
    async fn blame_suspects(&mut self) -> Result<()> {
        for (arm, state) in &mut self.states {
            if let State::Suspect(failure) = state.clone() {
                // A sample that is the human's own commit cannot be faulted for what the task's author got wrong.
                let status = if *arm == self.sitting.human {
                    Status::InfraError
                } else {
                    Status::BenchmarkFailed
                };
                self.backend.settle(arm, status, Some(&failure)).await?;
                *state = State::Failed(failure);
            }
        }
        Ok(())
    }

    fn in_state(&self, wanted: impl Fn(&State) -> bool) -> Vec<TreeId> {
        self.samples
            .iter()
            .filter(|arm| wanted(&self.states[*arm]))
            .cloned()
            .collect()
    }

    fn is_alive(&self, arm: &TreeId) -> bool {
        matches!(self.states[arm], State::Measuring | State::Settled)
    }
}

/// Launches again while a passing trouble of the host may be what fails the launch.
pub async fn launch_with_retries(
    backend: &mut impl LaunchBackend,
    arm: &TreeId,
    phase: Phase,
    block: u32,
) -> Result<Result<Observed, Failure>> {
    let mut causes = Vec::new();
    loop {
        let failure = match backend.launch(arm, phase, block).await? {
            Ok(observed) => return Ok(Ok(observed)),
            Err(failure) => failure,
        };
        let attempt = causes
            .iter()
            .filter(|cause| **cause == failure.cause)
            .count() as u32;
        if attempt == failure.cause.retries() {
            return Ok(Err(failure));
        }
        backend.back_off(&failure, attempt).await;
        causes.push(failure.cause);
    }
}
