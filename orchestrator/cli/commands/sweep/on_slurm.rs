//! Both ends of a sweep on Slurm: waiting for the jobs, and being one.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::cli::progress::Notes;
use crate::cli::{interrupt, measure, output, watch};
use crate::foundation::activity::{Activity, Progress};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::run::slurm::{Assignment, Cluster, Job, JobDir, Options};
use crate::run::sweep::{SweepOptions, TaskRequest};

/// Each look at the queue is a request to a controller that the whole cluster shares, so they grow rarer.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How many looks in a row may fail, as they do while the controller restarts.
const FAILED_LOOKS: u32 = 10;

/// Carry out one task of a Slurm sweep
#[derive(clap::Args)]
pub struct JobArgs {
    array: String,
    #[arg(env = "SLURM_ARRAY_TASK_ID")]
    element: usize,
}

impl JobArgs {
    pub fn run(self, home: &Home) -> Result<()> {
        let unshared = || {
            Error::Slurm(format!(
                "this node finds no such job in {}, which all nodes must share",
                home.path().display()
            ))
        };
        let desk = Cluster::new(home)
            .desk(&self.array, self.element)
            .ok_or_else(unshared)?;
        watch::open_log();
        tracing::info!("this job's folder is {}", desk.home.path().display());
        let (Assignment { order, terms }, _lock) = desk.take_up()?;
        let finished = |done| {
            measure::human_failure(&done).map_or(Ok(()), |problem| Err(Error::Incomplete(problem)))
        };
        let result = measure::run_one(&order, &terms, &desk.home).and_then(finished);
        desk.set_outcome(&result.as_ref().map(drop).map_err(Error::to_string))?;
        result
    }
}

/// Returns what went wrong with each order, if anything, or `None` if the jobs were not waited for.
pub async fn sweep(
    orders: &[TaskRequest],
    terms: &SweepOptions,
    options: &Options,
    home: &Home,
) -> Result<Option<Vec<Option<String>>>> {
    watch::open_log();
    let cluster = Cluster::new(home);
    let mut refused = cluster.submit(orders, terms, options, &Notes).await?;
    let desks: Vec<_> = orders
        .iter()
        .map(|order| JobDir::of(home, &order.task))
        .collect();
    if options.detach {
        return refused
            .pop_first()
            .map_or(Ok(None), |(_, problem)| Err(Error::Incomplete(problem)));
    }
    let ours = desks.iter().map(|desk| &desk.key).collect();
    let waited = interrupt::catch()
        .run_until_cancelled(wait(&cluster, &ours, LONGEST_PAUSE))
        .await;
    if waited.transpose()?.is_none() {
        output::note("cancelling the jobs");
        cluster.cancel(
            &cluster
                .jobs()?
                .into_iter()
                .filter(|job| ours.contains(&job.desk))
                .collect::<Vec<_>>(),
        )?;
        wait(&cluster, &ours, FIRST_PAUSE).await?;
        return Err(Error::Interrupted);
    }
    let problem = |desk: &JobDir| {
        let killed = || Err("its job was killed, or never started".into());
        refused
            .remove(&desk.key)
            .or_else(|| desk.outcome().unwrap_or_else(killed).err())
    };
    Ok(Some(desks.iter().map(problem).collect()))
}

async fn wait(
    cluster: &Cluster<'_>,
    ours: &BTreeSet<&String>,
    longest_pause: Duration,
) -> Result<()> {
    let (mut seen, mut pause, mut failures) = (Vec::<Job>::new(), FIRST_PAUSE, 0);
    let activity = Activity::begin("waiting for Slurm");
    loop {
        match cluster.jobs() {
            Ok(mut jobs) => {
                cluster.merge_ended(&jobs).await?;
                jobs.retain(|job| ours.contains(&job.desk));
                activity.set_progress(Progress::Items {
                    done: ours.len().saturating_sub(jobs.len()) as u64,
                    total: ours.len() as u64,
                    unit: "jobs",
                });
                let say = |job: &Job, what: &str| {
                    output::note(format_args!(
                        "{}: job {} {what}",
                        one_line(&job.task_id, 80),
                        job.queued.job_id
                    ))
                };
                seen.iter()
                    .filter(|old| jobs.iter().all(|job| job.desk != old.desk))
                    .for_each(|job| say(job, "has ended"));
                for job in jobs.iter().filter(|job| !seen.contains(job)) {
                    say(
                        job,
                        &format!("is {}: {}", job.queued.state, job.queued.place),
                    );
                }
                if jobs.is_empty() {
                    return Ok(());
                }
                (seen, failures) = (jobs, 0);
            }
            Err(error) if failures == FAILED_LOOKS => return Err(error),
            Err(_) => failures += 1,
        }
        tokio::time::sleep(pause).await;
        pause = pause.mul_f64(1.1).min(longest_pause);
    }
}
