//! Sweeps on a cluster: one job for each task, each with a store of its own, merged once the job has ended.
//!
//! The home must be on a file system that the nodes share. All that is known of a job is in that home and in Slurm's queue,
//! so any later evalk can take over from the one that submitted it.

mod commands;
mod job_dir;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

pub use self::commands::Options;
use self::commands::{Array, Queued};
pub use self::job_dir::{Assignment, JobDir};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::{Folder, Home};
use crate::input::assets;
use crate::run::evaluate::Plan;
use crate::run::sweep::{SweepOptions, TaskRequest};
use crate::storage::Store;
use crate::trees::git::Network;

/// The hidden command that a job runs.
pub const JOB_COMMAND: &str = "slurm-job";

pub struct Cluster<'a> {
    home: &'a Home,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Job {
    pub task_id: String,
    #[serde(flatten)]
    pub queued: Queued,
    #[serde(skip)]
    pub desk: String,
}

impl<'a> Cluster<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self { home }
    }

    /// Submits the orders that have no job in the queue, in one array for each number of GPUs. Nodes may have no
    /// network, so repositories, models and data are fetched first. Returns why any order could not be submitted.
    pub async fn submit(
        &self,
        orders: &[TaskRequest],
        terms: &SweepOptions,
        options: &Options,
        listener: &dyn Listener,
    ) -> Result<BTreeMap<String, String>> {
        let queued = self.jobs()?;
        self.merge_ended(&queued).await?;
        let (mut by_gpus, mut refused) = (BTreeMap::<usize, Vec<String>>::new(), BTreeMap::new());
        for order in orders {
            let desk = JobDir::of(self.home, &order.task);
            if let Some(job) = queued.iter().find(|job| job.desk == desk.key) {
                let (task, job) = (&job.task_id, &job.queued.job_id);
                listener.on(Event::Warning(&format!(
                    "{task} is in the queue already as job {job}, which keeps its own order"
                )));
            } else if let Err(problem) = self.fetch(order, listener).await {
                refused.insert(desk.key, problem);
            } else {
                desk.assign(
                    &Assignment {
                        order: order.clone(),
                        terms: terms.clone(),
                    },
                    self.home,
                )
                .await?;
                by_gpus.entry(order.task.gpus).or_default().push(desk.key);
            }
        }
        let folder = &self.home.folder(Folder::Slurm)?;
        let program = std::env::current_exe()
            .map_err(|error| Error::Slurm(format!("evalk cannot find itself: {error}")))?;
        for (gpus, desks) in by_gpus {
            let (comment, name) = (&digest::key(&desks), &self.job_name());
            std::fs::write(self.list(comment), desks.join("\n")).map_err(Error::writing(folder))?;
            let command = &[
                program.as_os_str(),
                "--home".as_ref(),
                self.home.path().as_os_str(),
                JOB_COMMAND.as_ref(),
                comment.as_ref(),
            ];
            let id = commands::submit(
                &Array {
                    name,
                    comment,
                    length: desks.len(),
                    gpus,
                    folder,
                    command,
                },
                options,
            )?;
            listener.on(Event::Preparing(&format!(
                "submitted {} task(s) as job {id}; logs are in {}",
                desks.len(),
                folder.display()
            )));
        }
        Ok(refused)
    }

    /// This home's jobs in the queue. Slurm is not asked unless some have been submitted.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        if JobDir::unmerged(self.home).is_empty() {
            return Ok(Vec::new());
        }
        let describe = |queued: Queued| {
            let desk = self.desk(&queued.array, queued.element)?;
            Some(Job {
                task_id: desk.task_id()?,
                queued,
                desk: desk.key,
            })
        };
        Ok(commands::queue(&self.job_name())?
            .into_iter()
            .filter_map(describe)
            .collect())
    }

    /// Takes in the results of every job that is not among those `queued`. Returns how many there were.
    pub async fn merge_ended(&self, queued: &[Job]) -> Result<usize> {
        let mut ended = JobDir::unmerged(self.home);
        ended.retain(|desk| queued.iter().all(|job| job.desk != desk.key));
        for desk in &ended {
            let store = Store::open(self.home).await?;
            desk.merge_into(&store).await?;
            store.close().await;
        }
        Ok(ended.len())
    }

    pub fn cancel(&self, jobs: &[Job]) -> Result<()> {
        commands::cancel(
            &jobs
                .iter()
                .map(|job| job.queued.job_id.as_str())
                .collect::<Vec<_>>(),
        )
    }

    /// The desk of one element of an array.
    pub fn desk(&self, array: &str, element: usize) -> Option<JobDir> {
        Some(JobDir::new(
            self.home,
            std::fs::read_to_string(self.list(array))
                .ok()?
                .lines()
                .nth(element)?
                .into(),
        ))
    }

    async fn fetch(&self, order: &TaskRequest, listener: &dyn Listener) -> Result<(), String> {
        Plan::new(order.task.clone(), self.home, Network::Allowed)
            .map_err(|error| error.to_string())?;
        assets::fetch(&order.task, self.home, listener)
            .await
            .map(drop)
            .map_err(|failure| failure.error)
    }

    fn list(&self, array: &str) -> PathBuf {
        self.home
            .path_of(Folder::Slurm)
            .join(format!("{array}.list"))
    }

    fn job_name(&self) -> String {
        format!("evalk-{}", self.home.key())
    }
}
