//! One launch of one arm, from starting its sandbox to discarding it.

mod build;
mod caches;
mod coverage;
mod explain;
mod imports;
mod script;
mod session;
mod workloads;

use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

pub use self::caches::Caches;
pub use self::script::{Answers, Comparer, Inputs, Seat, Turns};
use self::session::Session;
use self::workloads::Pass;
use crate::foundation::metric::Metric;
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::phase::Phase;
use crate::host::executor::{Executor, ImageId, SandboxRequest, SandboxStarter};
use crate::host::slot::{Monitor, Slot};
use crate::input::task::{OwnFiles, Task};
use crate::storage::observation::{Launch, Step};
use crate::trees::reach::Targets;

/// How long after a launch's time limit evalk still waits for the runner to enforce it.
const RUNNER_TIMEOUT: Duration = Duration::from_secs(120);

const COMPLETIONS: &str = include_str!("completions.py");

pub struct Launcher<'a, E> {
    pub executor: &'a E,
    pub task: &'a Task,
    pub slot: &'a Slot,
    pub models: &'a [PathBuf],
    /// Where caches are kept between launches.
    pub scratch: &'a Path,
    /// A disturbed launch counts all the same.
    pub tolerates_disturbance: bool,
    /// The arm is being described, not judged.
    pub is_study: bool,
    /// The arm's place, if it takes turns with others.
    pub seat: Option<Seat<'a>>,
}

/// What an arm's launches start from.
pub struct Runnable {
    pub image: ImageId,
    /// From its untimed launch.
    pub caches: OnceCell<Caches>,
    /// What it changed.
    pub targets: Targets,
    /// Its tree has a `sitecustomize.py` of its own.
    pub has_hook: bool,
}

impl<E: Executor> Launcher<'_, E> {
    /// Runs every workload once. An untimed launch also checks the arm, and keeps the caches that it filled.
    pub async fn launch(
        &self,
        arm: &Runnable,
        parent: &Runnable,
        phase: Phase,
        block: u32,
        inputs: &Inputs,
    ) -> (Launch, Option<Answers>) {
        let limit = Duration::from_secs(self.task.timeout_s.into());
        let request = SandboxRequest {
            image: &arm.image,
            limit,
            slot: self.slot,
            models: self.models,
            beside: None,
        };
        let (launch, kept) = self
            .in_sandbox(request, phase, block, async |session| {
                if self.task.server.is_some() {
                    let beside = SandboxRequest {
                        image: &parent.image,
                        beside: Some(&session.arm),
                        ..request
                    };
                    let client = self
                        .executor
                        .sandboxes()
                        .start(beside, self.task.own_files())
                        .await?;
                    let client = session.client.insert(client);
                    caches::prepare(client, self.task, block, parent.caches.get()).await?;
                }
                caches::prepare(&mut session.arm, self.task, block, arm.caches.get()).await?;
                match phase {
                    Phase::Untimed => {
                        self.examine(session, arm, std::ptr::eq(arm, parent), inputs)
                            .await?
                    }
                    _ => workloads::run(self, session, Pass::Timed { block }, inputs).await?,
                }
                session.stop_server().await?;
                let caches = match phase {
                    Phase::Untimed => Some(
                        Caches::collect(&mut session.arm.runner, self.task, self.scratch).await?,
                    ),
                    _ => None,
                };
                Ok((caches, std::mem::take(&mut session.answers)))
            })
            .await;
        let (caches, answers) = kept.unzip();
        if let Some(caches) = caches.flatten() {
            arm.caches.get_or_init(|| caches);
        }
        (launch, answers)
    }

    /// The parent is traced too, with nothing to find, so that no arm is slowed more than it.
    async fn examine(
        &self,
        session: &mut Session<'_>,
        arm: &Runnable,
        is_parent: bool,
        inputs: &Inputs,
    ) -> Result<(), Failure> {
        imports::verify(session).await?;
        coverage::start(session, &arm.targets, arm.has_hook).await?;
        workloads::run(self, session, Pass::Untimed, inputs).await?;
        session.trace = Some(coverage::finish(session, &arm.targets).await?);

        let Some(check) = &self.task.check else {
            return Ok(());
        };
        session
            .start_server(self.task.check_server().as_ref())
            .await?;
        match &check.command {
            // It may import the engine, and must then get the arm's.
            Some(command) => session.check(command, false, is_parent).await,
            None => {
                session
                    .check(&python_command(self.task, COMPLETIONS), true, is_parent)
                    .await
            }
        }
    }

    /// Does `work` in a fresh sandbox and records it. However it goes, the logs are kept and nothing is left running.
    async fn in_sandbox<T>(
        &self,
        request: SandboxRequest<'_>,
        phase: Phase,
        block: u32,
        work: impl AsyncFnOnce(&mut Session<'_>) -> Result<T, Failure>,
    ) -> (Launch, Option<T>) {
        let (started_at, started) = (crate::foundation::clock::now(), Instant::now());
        let free = request.slot.until_free().await;
        let mut monitor = Monitor::new(request.slot);
        // A build's sandbox becomes an image, which outlasts any one version of the task's files.
        let files = if phase == Phase::Build {
            &OwnFiles::new()
        } else {
            self.task.own_files()
        };
        // Boxed, like the work below: a debug build copies a future at each level above it, which would overflow the stack.
        let start = Box::pin(async {
            free.map(|()| self.executor.sandboxes().start(request, files))?
                .await
        });
        let (result, mut steps, trace) = match start.await {
            Ok(sandbox) => {
                let id = sandbox.id.clone();
                let mut session = Session::new(self.task, sandbox, request.limit, started);
                let silent = || {
                    Err(Failure::new(
                        Cause::RunnerLost,
                        "the runner did not enforce the time limit",
                    ))
                };
                // Saving a built image is the engine's work, which the build's limit does not cover.
                let patience = if phase == Phase::Build {
                    RUNNER_TIMEOUT * 15
                } else {
                    RUNNER_TIMEOUT
                };
                let result = tokio::select! {
                    result = tokio::time::timeout(request.limit + patience, Box::pin(work(&mut session))) => result,
                    never = monitor.watch(&id) => match never {},
                };
                let result = session.conclude(result.unwrap_or_else(|_| silent())).await;
                let sandboxes = session.client.into_iter().chain([session.arm]);
                join_all(sandboxes.map(|sandbox| self.executor.sandboxes().discard(sandbox))).await;
                (result, session.steps, session.trace)
            }
            Err(failure) => (Err(failure), Vec::new(), None),
        };
        steps.iter_mut().for_each(|step| {
            step.power_w = measuring(step, started).and_then(|time| monitor.power_w(time))
        });
        let telemetry = monitor.summary();
        let host_fault = if result.is_err() {
            self.executor.host_fault().await
        } else {
            None
        };
        let disturbance = telemetry.disturbance(phase == Phase::Timed, result.is_err());
        let result = host_fault
            .or(disturbance.filter(|_| !self.tolerates_disturbance))
            .map_or(result, Err);
        let (duration_s, failure) = (
            started.elapsed().as_secs_f64(),
            result.as_ref().err().cloned(),
        );
        (
            Launch {
                phase,
                block,
                started_at,
                duration_s,
                steps,
                trace,
                telemetry,
                failure,
            },
            result.ok(),
        )
    }
}

/// The part of a round that its figures cover. A tool starts up first, and exits soon after it has measured.
fn measuring(step: &Step, launch_began: Instant) -> Option<Range<Instant>> {
    let reported = step.round.as_ref()?.1.metrics.get(&Metric::ElapsedTimeS);
    let reported = reported.and_then(|seconds| Duration::try_from_secs_f64(*seconds).ok());
    let end = launch_began + Duration::from_secs_f64(step.started_s) + step.finished.elapsed;
    Some(end - reported.unwrap_or(Duration::MAX).min(step.finished.elapsed)..end)
}

/// Runs one of evalk's own scripts with the task's Python.
fn python_command(task: &Task, script: &str) -> String {
    format!(
        "{} -c {}",
        task.interpreter(),
        shlex::try_quote(script).expect("the script holds no NUL")
    )
}
