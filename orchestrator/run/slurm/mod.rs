//! Runs a sweep on a Slurm cluster, with one job for each task.
//!
//! Each job has a store of its own, which is merged into the main one once the job has ended. The
//! home must be on a file system that the nodes share. All that is known of a job is in that home
//! and in Slurm's queue, so any later evalk can take over from the one that submitted it.

mod ahead;
mod commands;
mod job_dir;
mod resources;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use self::commands::Options;
use self::commands::{Array, Queued};
pub use self::job_dir::{Assignment, JobDir};
use self::resources::Resources;
use crate::analysis::schedule::Stop;
use crate::foundation::activity::Activity;
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::{Folder, Home};
use crate::run::sweep::{SweepOptions, TaskRequest};
use crate::storage::Store;

/// The hidden command that a job runs.
pub const JOB_COMMAND: &str = "slurm-job";

/// The Slurm jobs of one home.
pub struct Cluster<'a> {
    home: &'a Home,
}

/// A task's job that is still in the queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Job {
    pub task_id: String,
    #[serde(flatten)]
    pub queued: Queued,
    /// The key of its [`JobDir`].
    #[serde(skip)]
    pub desk: String,
}

impl<'a> Cluster<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self { home }
    }

    /// Submits the requests that have no job in the queue, in one array for each size of job.
    ///
    /// Returns why any request could not be submitted, by the key of its [`JobDir`].
    pub(crate) async fn submit_jobs(
        &self,
        requests: &[TaskRequest],
        sweep_options: &SweepOptions,
        options: &Options,
        listener: &dyn Listener,
        stop: &CancellationToken,
    ) -> Result<BTreeMap<String, String>> {
        // Slurm is always asked first. So a host without it fails before anything is fetched, and
        // leaves no job folder that `evalk status` would ask Slurm about.
        let queued = self.ask_for_jobs()?;
        self.merge_ended(&queued).await?;

        let nodes = commands::nodes(options);
        let mut keys_by_size = BTreeMap::<Resources, Vec<String>>::new();
        let mut refused = BTreeMap::new();
        for request in requests {
            let job_dir = JobDir::of(self.home, &request.task);
            if let Some(job) = job_in(&job_dir, &queued) {
                warn_of_queued(job, listener);
                continue;
            }
            let preparing = ahead::prepare(request, sweep_options, self.home, listener, stop);
            if let Err(why) = Box::pin(preparing).await {
                let problem = match why {
                    Stop::Fatal(Error::Interrupted) => return Err(Error::Interrupted),
                    Stop::Fatal(error) => error.to_string(),
                    Stop::Failed(failure) => failure.error,
                };
                refused.insert(job_dir.key, problem);
                continue;
            }

            let assignment = Assignment {
                order: request.clone(),
                terms: sweep_options.clone(),
            };
            job_dir.write_assignment(&assignment, self.home).await?;
            let resources = Resources::of(request, sweep_options.split.memory, &nodes);
            let keys = keys_by_size.entry(resources).or_default();
            keys.push(job_dir.key);
        }

        let folder = self.home.folder(Folder::Slurm)?;
        for (resources, keys) in keys_by_size {
            let id = self.submit_array(&keys, resources, &folder, options)?;
            let note = format!(
                "submitted {} task(s) as job {id}; logs are in {}",
                keys.len(),
                folder.display()
            );
            listener.on(Event::Preparing(&note));
        }
        Ok(refused)
    }

    /// This home's jobs in the queue. Slurm is not asked unless some have been submitted.
    pub fn jobs(&self) -> Result<Vec<Job>> {
        if JobDir::unmerged(self.home).is_empty() {
            return Ok(Vec::new());
        }
        self.ask_for_jobs()
    }

    /// Merges the results of every job that is not among those `queued`, and returns their number.
    pub async fn merge_ended(&self, queued: &[Job]) -> Result<usize> {
        let mut ended = JobDir::unmerged(self.home);
        ended.retain(|job_dir| job_in(job_dir, queued).is_none());
        for job_dir in &ended {
            let _activity = Activity::begin("merging the results of a Slurm job");
            let store = Store::open(self.home).await?;
            job_dir.merge_into(&store).await?;
            store.close().await;
        }
        Ok(ended.len())
    }

    pub fn cancel(&self, jobs: &[Job]) -> Result<()> {
        let ids: Vec<&str> = jobs.iter().map(|job| job.queued.job_id.as_str()).collect();
        commands::cancel(&ids)
    }

    /// The [`JobDir`] of one element of the array with this key.
    pub fn desk(&self, array: &str, element: usize) -> Option<JobDir> {
        let list = fs::read_to_string(self.list_path(array)).ok()?;
        let key = list.lines().nth(element)?;
        Some(JobDir::new(self.home, key.into()))
    }

    fn ask_for_jobs(&self) -> Result<Vec<Job>> {
        let queue = commands::queue(&self.job_name())?;
        Ok(queue
            .into_iter()
            .filter_map(|queued| self.identify(queued))
            .collect())
    }

    /// Submits one job for each of the [`JobDir`]s with these `keys`, and returns the array's id.
    fn submit_array(
        &self,
        keys: &[String],
        resources: Resources,
        folder: &Path,
        options: &Options,
    ) -> Result<String> {
        let program = env::current_exe().map_err(|error| {
            let hint = "install evalk on a disk that the nodes mount, and start it from there";
            Error::Slurm(format!("evalk cannot find itself: {error}")).with_hint(Some(hint))
        })?;
        let array_key = digest::key(&keys);
        fs::write(self.list_path(&array_key), keys.join("\n")).map_err(Error::writing(folder))?;

        let command = [
            program.as_os_str(),
            OsStr::new("--home"),
            self.home.path().as_os_str(),
            OsStr::new(JOB_COMMAND),
            OsStr::new(&array_key),
        ];
        let array = Array {
            name: &self.job_name(),
            comment: &array_key,
            length: keys.len(),
            resources,
            folder,
            command: &command,
        };
        // sbatch waits and tries again while the controller is busy.
        let _activity = Activity::begin(&format!("submitting {} task(s) to Slurm", keys.len()));
        commands::submit(&array, options)
    }

    /// `None` if the home does not say which task the job is for.
    fn identify(&self, queued: Queued) -> Option<Job> {
        let job_dir = self.desk(&queued.array, queued.element)?;
        Some(Job {
            task_id: job_dir.task_id()?,
            queued,
            desk: job_dir.key,
        })
    }

    /// The file that has a line for each element of an array: the key of its [`JobDir`].
    fn list_path(&self, array_key: &str) -> PathBuf {
        let folder = self.home.path_of(Folder::Slurm);
        folder.join(format!("{array_key}.list"))
    }

    /// All the jobs of one home have this name, and are found in the queue by it.
    fn job_name(&self) -> String {
        format!("evalk-{}", self.home.key())
    }
}

/// The queued job that works in this folder, if there is one.
fn job_in<'j>(job_dir: &JobDir, queued: &'j [Job]) -> Option<&'j Job> {
    queued.iter().find(|job| job.desk == job_dir.key)
}

fn warn_of_queued(job: &Job, listener: &dyn Listener) {
    let warning = format!(
        "{} is in the queue already as job {}, which keeps the samples and options that it \
         was submitted with",
        job.task_id, job.queued.job_id
    );
    listener.on(Event::Warning(&warning));
}
