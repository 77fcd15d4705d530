//! Decides whose fault a failed launch is: the patch's, the host's or the task's.
//!
//! A sample that fails is only a suspect at first. It is blamed once the parent has passed the same
//! steps on the same host. If the parent fails too, the sample is stored as an `infra_error`, which
//! does not count against it.

use super::{LaunchBackend, Scheduler, State, Stop};
use crate::foundation::error::Result;
use crate::foundation::outcome::{Failure, Status};
use crate::foundation::phase::Phase;
use crate::trees::git::TreeId;

impl<B: LaunchBackend> Scheduler<'_, B> {
    pub(super) async fn note_failure(&mut self, arm: &TreeId, failure: Failure) -> Result<()> {
        let is_host_fault = failure.cause.is_host_fault();
        // Going on without the human would judge the samples `human_failed` for a fault of the
        // host.
        let host_failed_the_human = is_host_fault && *arm == self.sitting.human;
        if failure.cause.holds_up_everything() || host_failed_the_human {
            // Failing the parent ends the sitting, and blames nobody.
            self.states
                .insert(self.sitting.parent.clone(), State::Failed(failure));
            return Ok(());
        }

        let state = if !self.samples.contains(arm) {
            State::Failed(failure)
        } else if is_host_fault {
            self.backend
                .settle(arm, Status::InfraError, Some(&failure))
                .await?;
            State::Failed(failure)
        } else {
            State::Suspect(failure)
        };
        self.states.insert(arm.clone(), state);
        Ok(())
    }

    /// Called when the parent has just passed the steps that the suspects failed.
    pub(super) async fn blame_suspects(&mut self) -> Result<()> {
        for (arm, state) in &mut self.states {
            let State::Suspect(failure) = state.clone() else {
                continue;
            };
            // If a sample equal to the human's commit fails, the task is at fault and not the
            // sample.
            let status = if *arm == self.sitting.human {
                Status::InfraError
            } else {
                Status::BenchmarkFailed
            };
            self.backend.settle(arm, status, Some(&failure)).await?;
            *state = State::Failed(failure);
        }
        Ok(())
    }

    /// If suspects are left after the last block, launches the parent once more to test the host.
    pub(super) async fn test_host_for_suspects(&mut self) -> Result<()> {
        let has_suspects = self
            .states
            .values()
            .any(|state| matches!(state, State::Suspect(_)));
        if has_suspects && self.can_go_on() {
            let parent = self.sitting.parent.clone();
            self.launch(&parent, Phase::Control, 0).await?;
        }
        Ok(())
    }

    /// If the task or the host ended the sitting, stores the open samples as `infra_error`.
    pub(super) async fn excuse_unfinished_samples(&mut self) -> Result<()> {
        let Some(failure) = self.why_the_sitting_ended() else {
            return Ok(());
        };
        for arm in &self.samples {
            if matches!(self.states[arm], State::Measuring | State::Suspect(_)) {
                self.backend
                    .settle(arm, Status::InfraError, Some(&failure))
                    .await?;
            }
        }
        Ok(())
    }

    fn why_the_sitting_ended(&self) -> Option<Failure> {
        if self.task_failure.is_some() {
            return self.task_failure.clone();
        }
        match &self.states[&self.sitting.parent] {
            State::Failed(failure) if failure.cause.is_host_fault() => Some(failure.clone()),
            State::Failed(failure) => Some(failure.within("the parent fails")),
            _ => None,
        }
    }

    /// Ends the sitting because work that belongs to no arm has failed.
    pub(super) fn abandon_for(&mut self, stop: Stop) -> Result<()> {
        match stop {
            Stop::Failed(failure) => {
                self.abandon(self.sitting.parent.clone(), failure);
                Ok(())
            }
            Stop::Fatal(error) => Err(error),
        }
    }

    /// Ends the sitting for a fault of the task, and reports it as a failure of this reference.
    pub(super) fn abandon(&mut self, reference: TreeId, failure: Failure) {
        self.states
            .insert(reference, State::Failed(failure.clone()));
        self.task_failure = Some(failure);
    }

    pub(super) fn failure_of(&self, arm: &TreeId) -> Option<Failure> {
        match &self.states[arm] {
            State::Suspect(failure) | State::Failed(failure) => Some(failure.clone()),
            State::Measuring | State::Settled => None,
        }
    }
}
