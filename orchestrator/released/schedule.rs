//! The released `Lab` trait, which tells a failed launch from a fatal error by nested results.

use crate::analysis::schedule::{LaunchBackend, Observed, Stop, launch_with_retries};
use crate::foundation::error::Result;
use crate::foundation::outcome::{Failure, Status};
use crate::foundation::phase::Phase;
use crate::trees::git::TreeId;

/// What the scheduler can have done. The outer `Err` ends the sitting.
#[allow(
    async_fn_in_trait,
    reason = "one task drives a sitting, so its futures need not be Send"
)]
pub trait Lab {
    /// Launches an arm and stores the launch. The arm's image is built first if it has none.
    async fn launch(
        &mut self,
        arm: &TreeId,
        phase: Phase,
        block: u32,
    ) -> Result<Result<Observed, Failure>>;

    /// Waits before a launch is tried again. Attempts count from 0.
    async fn back_off(&mut self, _failure: &Failure, _attempt: u32) {}

    /// Marks an arm's last launch as failed after all.
    async fn reject(&mut self, arm: &TreeId, failure: &Failure) -> Result<()>;

    /// Stores the outcome of the samples that have this tree. A later call for it supersedes this.
    async fn settle(
        &mut self,
        arm: &TreeId,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()>;
}

impl<L: Lab> LaunchBackend for L {
    async fn launch(&mut self, arm: &TreeId, phase: Phase, block: u32) -> Result<Observed, Stop> {
        let outcome = Lab::launch(self, arm, phase, block).await?;
        outcome.map_err(Stop::Failed)
    }

    async fn back_off(&mut self, failure: &Failure, attempt: u32) {
        Lab::back_off(self, failure, attempt).await;
    }

    async fn reject(&mut self, arm: &TreeId, failure: &Failure) -> Result<()> {
        Lab::reject(self, arm, failure).await
    }

    async fn settle(
        &mut self,
        arm: &TreeId,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()> {
        Lab::settle(self, arm, status, failure).await
    }
}

/// Launches an arm, and again while it fails for a cause that may pass.
pub async fn launch_patiently(
    lab: &mut impl Lab,
    arm: &TreeId,
    phase: Phase,
    block: u32,
) -> Result<Result<Observed, Failure>> {
    match launch_with_retries(lab, arm, phase, block).await {
        Ok(observed) => Ok(Ok(observed)),
        Err(Stop::Failed(failure)) => Ok(Err(failure)),
        Err(Stop::Fatal(error)) => Err(error),
    }
}
