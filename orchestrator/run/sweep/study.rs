//! Measures all the arms of a study side by side, in one sitting.

use super::TaskOutcome;
use super::sittings::Sittings;
use crate::foundation::error::Result;
use crate::foundation::outcome::Failure;
use crate::host::executor::Executor;
use crate::host::slot::Hardware;
use crate::run::design::{Arm, Design};
use crate::run::evaluate::{Evaluation, Plan, Prerequisites, measure_side_by_side};
use crate::storage::StudyPlace;

/// An arm whose tree has been made.
struct PlannedArm<'d> {
    arm: &'d Arm,
    plan: Plan,
    /// The study's, with only as many GPUs as this arm uses.
    hardware: Hardware,
}

/// An arm whose models and data have been fetched.
struct ProvidedArm<'e, E> {
    arm: &'e Arm,
    evaluation: Evaluation<'e, E>,
    prerequisites: Prerequisites,
}

impl<E: Executor> Sittings<'_, '_, E> {
    /// Each step is done for all arms before the next, so a bad arm is found before any build.
    pub async fn measure_study(&mut self, design: &Design) -> Result<TaskOutcome> {
        let sitting_id = format!("{:016x}", rand::random::<u64>());
        let planned_arms = self.plan_arms(design).await?;

        let mut provided_arms = Vec::new();
        for planned in &planned_arms {
            let place = study_place(design, &sitting_id, planned.arm);
            let evaluation = self.evaluation(&planned.plan, &planned.hardware, Some(place));
            let prerequisites = evaluation.provide(self.shared.home).await;
            provided_arms.push(ProvidedArm {
                arm: planned.arm,
                evaluation,
                prerequisites,
            });
        }

        let mut prepared_arms = Vec::new();
        for provided in &provided_arms {
            let prepared = provided
                .evaluation
                .prepare(&provided.prerequisites, Vec::new(), self.lease.workshop())
                .await?
                .expect("with no samples there is always something to launch");
            prepared_arms.push((prepared, provided.arm.is_own_client));
        }

        let slot = self.take_slot().await;
        let failures = measure_side_by_side(prepared_arms, &slot, design.launches).await?;
        Ok(TaskOutcome {
            failed_arm: first_failure(design, failures),
            ..TaskOutcome::default()
        })
    }

    async fn plan_arms<'d>(&self, design: &'d Design) -> Result<Vec<PlannedArm<'d>>> {
        let mut planned_arms = Vec::new();
        for arm in &design.arms {
            let plan = self.plan(&arm.task, &[]).await?;
            let mut hardware = self.requirements.hardware.clone();
            hardware.gpus.truncate(arm.task.gpus);
            planned_arms.push(PlannedArm {
                arm,
                plan,
                hardware,
            });
        }
        Ok(planned_arms)
    }
}

/// What ties an arm's stored run to its study, and to the other arms of the same sitting.
fn study_place(design: &Design, sitting_id: &str, arm: &Arm) -> StudyPlace {
    StudyPlace {
        study: design.id.clone(),
        sitting: sitting_id.into(),
        arm: arm.name.clone(),
        launches: design.launches,
        limits: design.limits.clone(),
    }
}

/// `failures` has one entry for each arm. The one returned names its arm.
fn first_failure(design: &Design, failures: Vec<Option<Failure>>) -> Option<Failure> {
    for (arm, failure) in design.arms.iter().zip(failures) {
        if let Some(failure) = failure {
            return Some(failure.within(&arm.name));
        }
    }
    None
}
