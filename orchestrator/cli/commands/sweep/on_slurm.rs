//! Submits a sweep's tasks to Slurm and follows their jobs. Each job runs `slurm_job.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::TaskProblem;
use crate::cli::progress::Notes;
use crate::cli::{interrupt, output, watch};
use crate::foundation::activity::{Activity, Progress};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::run::slurm::{self, Cluster, Job, JobDir};
use crate::run::sweep::{SweepOptions, TaskRequest};

/// Each poll is a request to a controller that the whole cluster shares, so the pauses grow.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSE_GROWTH: f64 = 1.1;
/// How many polls in a row may fail, as they do while the controller restarts.
const MOST_FAILED_POLLS: u32 = 10;

/// For `--detach`. It fails if any task could not be submitted.
pub async fn submit_only(
    requests: &[TaskRequest],
    options: &SweepOptions,
    slurm: &slurm::Options,
    home: &Home,
) -> Result<()> {
    let mut unsubmitted = submit(requests, options, slurm, home).await?;
    match unsubmitted.pop_first() {
        Some((_, problem)) => Err(not_submitted(problem)),
        None => Ok(()),
    }
}

/// Returns when the jobs have ended and their results are merged. A signal cancels the jobs.
pub async fn submit_and_wait(
    requests: &[TaskRequest],
    options: &SweepOptions,
    slurm: &slurm::Options,
    home: &Home,
) -> Result<Vec<TaskProblem>> {
    let mut unsubmitted = submit(requests, options, slurm, home).await?;

    let jobs = SweepJobs::of(requests, home);
    let waiting = jobs.wait(LONGEST_PAUSE);
    match interrupt::catch().run_until_cancelled(waiting).await {
        Some(result) => result?,
        None => {
            jobs.cancel().await?;
            return Err(Error::Interrupted);
        }
    }

    let mut problems = Vec::new();
    for request in requests {
        let job_dir = JobDir::of(home, &request.task);
        let error = match unsubmitted.remove(&job_dir.key) {
            Some(problem) => Some(not_submitted(problem)),
            None => error_of_job(&job_dir),
        };
        if let Some(error) = error {
            problems.push(TaskProblem {
                task_id: request.task.id.clone(),
                error,
            });
        }
    }
    Ok(problems)
}

/// Returns why any task could not be submitted, by the key of its [`JobDir`].
async fn submit(
    requests: &[TaskRequest],
    options: &SweepOptions,
    slurm: &slurm::Options,
    home: &Home,
) -> Result<BTreeMap<String, String>> {
    watch::open_log();
    let cluster = Cluster::new(home);
    cluster
        .submit_jobs(requests, options, slurm, &Notes, interrupt::catch())
        .await
}

fn not_submitted(problem: String) -> Error {
    let hint = "correct this and run the command again, which submits only what is missing";
    Error::Incomplete(problem).with_hint(Some(hint))
}

/// `None` if the job did all its work.
fn error_of_job(job_dir: &JobDir) -> Option<Error> {
    match job_dir.outcome() {
        Some(Ok(())) => None,
        Some(Err(problem)) => Some(Error::Incomplete(problem)),
        None => {
            let problem = "its job was killed, or never started".into();
            let hint = "ask `sacct` why, and raise --time if it ran out; \
                then run the command again, which takes up what is left";
            Some(Error::Incomplete(problem).with_hint(Some(hint)))
        }
    }
}

/// The jobs of this sweep. The queue may also hold jobs of the home's other sweeps.
struct SweepJobs<'a> {
    cluster: Cluster<'a>,
    /// The key of each job's [`JobDir`].
    keys: BTreeSet<String>,
}

impl<'a> SweepJobs<'a> {
    fn of(requests: &[TaskRequest], home: &'a Home) -> Self {
        let keys = requests
            .iter()
            .map(|request| JobDir::of(home, &request.task).key);
        Self {
            cluster: Cluster::new(home),
            keys: keys.collect(),
        }
    }

    /// Polls until none is in the queue, and merges the results of each job as it ends.
    async fn wait(&self, longest_pause: Duration) -> Result<()> {
        let activity = Activity::begin("waiting for Slurm");
        let mut previous = Vec::new();
        let mut pause = FIRST_PAUSE;
        let mut failed_polls = 0;
        loop {
            match self.cluster.jobs() {
                Ok(queue) => {
                    self.cluster.merge_ended(&queue).await?;
                    let current = self.among(queue);
                    announce_changes(&previous, &current);
                    if current.is_empty() {
                        return Ok(());
                    }
                    activity.set_progress(Progress::Items {
                        done: self.keys.len().saturating_sub(current.len()) as u64,
                        total: self.keys.len() as u64,
                        unit: "jobs",
                    });
                    previous = current;
                    failed_polls = 0;
                }
                Err(error) if failed_polls == MOST_FAILED_POLLS => return Err(error),
                Err(error) => {
                    tracing::info!("the queue cannot be read, and is tried again: {error}");
                    failed_polls += 1;
                }
            }
            tokio::time::sleep(pause).await;
            pause = pause.mul_f64(PAUSE_GROWTH).min(longest_pause);
        }
    }

    /// Also waits for the jobs to end, so that the samples that they finished are merged.
    async fn cancel(&self) -> Result<()> {
        output::note("cancelling the jobs");
        let queue = self.cluster.jobs()?;
        self.cluster.cancel(&self.among(queue))?;
        self.wait(FIRST_PAUSE).await
    }

    fn among(&self, mut queue: Vec<Job>) -> Vec<Job> {
        queue.retain(|job| self.keys.contains(&job.desk));
        queue
    }
}

fn announce_changes(previous: &[Job], current: &[Job]) {
    for job in previous {
        let is_still_queued = current.iter().any(|other| other.desk == job.desk);
        if !is_still_queued {
            announce(job, "has ended");
        }
    }
    for job in current {
        if !previous.contains(job) {
            let state = format!("is {}: {}", job.queued.state, job.queued.place);
            announce(job, &state);
        }
    }
}

fn announce(job: &Job, news: &str) {
    let task = one_line(&job.task_id, 80);
    output::note(format_args!("{task}: job {} {news}", job.queued.job_id));
}
