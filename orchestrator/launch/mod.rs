//! One launch of one arm, from starting its sandbox to discarding it.

mod build;
mod caches;
mod explain;
mod imports;
mod session;
mod tracing;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use self::caches::Caches;
use self::session::Session;
use crate::executor::{Executor, ImageId, SandboxRequest};
use crate::observation::{Launch, Phase};
use crate::outcome::{Cause, Failure};
use crate::reach::Targets;
use crate::slot::Slot;
use crate::task::Task;

/// How long after a launch's time limit evalk still waits for the runner to enforce it.
const RUNNER_PATIENCE: Duration = Duration::from_secs(120);

const COMPLETIONS: &str = include_str!("completions.py");

pub struct Launcher<'a, E> {
    pub executor: &'a E,
    pub task: &'a Task,
    pub slot: &'a Slot,
    pub models: &'a [PathBuf],
    /// Where caches are kept between launches.
    pub scratch: &'a Path,
}

/// What an arm's launches start from.
pub struct Runnable {
    pub image: ImageId,
    /// From its untimed launch.
    pub caches: Option<Caches>,
    /// What it changed.
    pub targets: Targets,
    /// Its tree has a `sitecustomize.py` of its own.
    pub has_hook: bool,
}

impl<E: Executor> Launcher<'_, E> {
    /// Runs every workload once. An untimed launch also checks the arm, and returns the caches that it filled.
    pub async fn launch(
        &self,
        arm: &Runnable,
        parent: &Runnable,
        phase: Phase,
        block: u32,
    ) -> (Launch, Option<Caches>) {
        let limit = Duration::from_secs(self.task.timeout_s.into());
        let request =
            SandboxRequest { image: &arm.image, limit, gpus: &self.slot.gpus, models: self.models, beside: None };
        let (launch, caches) = self
            .in_sandbox(request, phase, block, async |session| {
                if self.task.server.is_some() {
                    let beside = SandboxRequest { image: &parent.image, beside: Some(&session.arm), ..request };
                    let client = session.client.insert(self.executor.start(beside).await?);
                    caches::prepare(client, self.task, block, parent.caches.as_ref()).await?;
                }
                caches::prepare(&mut session.arm, self.task, block, arm.caches.as_ref()).await?;
                match phase {
                    Phase::Untimed => self.examine(session, arm, std::ptr::eq(arm, parent)).await?,
                    _ => self.run_workloads(session, true).await?,
                }
                session.stop_server().await?;
                match phase {
                    Phase::Untimed => Caches::collect(&mut session.arm.runner, self.task, self.scratch).await.map(Some),
                    _ => Ok(None),
                }
            })
            .await;
        (launch, caches.flatten())
    }

    /// The parent is traced too, with nothing to find, so that no arm is slowed more than it.
    async fn examine(&self, session: &mut Session<'_>, arm: &Runnable, is_parent: bool) -> Result<(), Failure> {
        imports::verify(session).await?;
        tracing::start(session, &arm.targets, arm.has_hook).await?;
        self.run_workloads(session, false).await?;
        session.trace = Some(tracing::finish(session, &arm.targets).await?);

        let Some(check) = &self.task.check else { return Ok(()) };
        session.start_server(self.task.check_server().as_ref()).await?;
        match &check.command {
            // It may import the engine, and must then get the arm's.
            Some(command) => session.check(command, false, is_parent).await,
            None => session.check(&python_command(self.task, COMPLETIONS), true, is_parent).await,
        }
    }

    async fn run_workloads(&self, session: &mut Session<'_>, fresh_servers: bool) -> Result<(), Failure> {
        // Offline workloads go first, while no server holds the GPU's memory.
        let workloads = 0..self.task.workloads.len();
        let (serving, offline): (Vec<_>, Vec<_>) =
            workloads.partition(|at| self.task.is_served(&self.task.workloads[*at]));
        for workload in offline {
            session.round(workload).await?;
        }
        for workload in serving {
            // A round must not find an earlier round's prompts in the prefix cache.
            if fresh_servers {
                session.stop_server().await?;
            }
            session.start_server(self.task.server.as_ref()).await?;
            session.round(workload).await?;
        }
        Ok(())
    }

    /// Does `work` in a fresh sandbox and records it. However it goes, the logs are kept and nothing is left running.
    async fn in_sandbox<T>(
        &self,
        request: SandboxRequest<'_>,
        phase: Phase,
        block: u32,
        work: impl AsyncFnOnce(&mut Session<'_>) -> Result<T, Failure>,
    ) -> (Launch, Option<T>) {
        let (started_at, started) = (crate::clock::now(), Instant::now());
        let (result, steps, trace) = match self.executor.start(request).await {
            Ok(sandbox) => {
                let mut session = Session::new(self.task, sandbox, request.limit);
                let silent = || Err(Failure::new(Cause::RunnerLost, "the runner did not enforce the time limit"));
                // Saving a built image is the engine's work, which the build's limit does not cover.
                let patience = if phase == Phase::Build { RUNNER_PATIENCE * 15 } else { RUNNER_PATIENCE };
                let result = tokio::time::timeout(request.limit + patience, work(&mut session)).await;
                let result = session.conclude(result.unwrap_or_else(|_| silent())).await;
                for sandbox in session.client.into_iter().chain([session.arm]) {
                    self.executor.discard(sandbox).await;
                }
                (result, session.steps, session.trace)
            }
            Err(failure) => (Err(failure), Vec::new(), None),
        };
        let (duration_s, failure) = (started.elapsed().as_secs_f64(), result.as_ref().err().cloned());
        (Launch { phase, block, started_at, duration_s, steps, trace, failure }, result.ok())
    }
}

/// Runs one of evalk's own scripts with the task's Python.
fn python_command(task: &Task, script: &str) -> String {
    format!("{} -c {}", task.interpreter(), shlex::try_quote(script).expect("the script holds no NUL"))
}
