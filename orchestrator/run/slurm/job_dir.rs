//! A task's folder among the Slurm jobs: its order, the job's own store, and how the job ended.

use std::fs::{self, File};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::input::task::Task;
use crate::run::sweep::{SweepOptions, TaskRequest};
use crate::storage::Store;

const ORDER: &str = "order.json";
const OUTCOME: &str = "outcome.json";
/// There from a job's submission, and from each start, until its results have been merged.
const UNMERGED: &str = "unmerged";

#[derive(Clone)]
pub struct JobDir {
    /// It names the folder, so it is a hash and never a task's own name.
    pub key: String,
    pub home: Home,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub order: TaskRequest,
    pub terms: SweepOptions,
}

impl JobDir {
    pub fn new(main: &Home, key: String) -> Self {
        Self {
            home: main.branch(main.path_of(Folder::Slurm).join(&key)),
            key,
        }
    }

    pub fn of(main: &Home, task: &Task) -> Self {
        // A task's focused workload and its commands can be in the queue together.
        let suffix = if task.is_focused() { "-focused" } else { "" };
        Self::new(main, digest::key(&(&task.id, &task.human_commit)) + suffix)
    }

    /// Those whose jobs may have results that the main store lacks.
    pub fn unmerged(main: &Home) -> Vec<Self> {
        let entries = fs::read_dir(main.path_of(Folder::Slurm))
            .into_iter()
            .flatten()
            .flatten();
        let desks = entries
            .filter_map(|entry| Some(Self::new(main, entry.file_name().into_string().ok()?)));
        desks.filter(|desk| desk.file(UNMERGED).exists()).collect()
    }

    /// The job's store gets what the main one knows of the task, so that nothing finished is measured again.
    pub async fn assign(&self, assignment: &Assignment, main: &Home) -> Result<()> {
        let store = Store::open(&self.home).await?;
        store.merge(main, Some(&assignment.order.task.id)).await?;
        store.close().await;
        let _ = fs::remove_file(self.file(OUTCOME));
        self.write(ORDER, assignment)?;
        self.write(UNMERGED, &())
    }

    /// For the job itself. The lock makes a requeued job wait for what is left of its first try.
    pub fn take_up(&self) -> Result<(Assignment, File)> {
        let path = self.file("lock");
        let lock = File::create(&path).map_err(Error::writing(&path))?;
        let _ = lock.lock();
        self.write(UNMERGED, &())?;
        let problem = "it is not an order that this evalk wrote".into();
        Ok((
            self.read(ORDER).ok_or(Error::Unreadable {
                path: self.file(ORDER),
                problem,
            })?,
            lock,
        ))
    }

    pub fn task_id(&self) -> Option<String> {
        self.read::<Assignment>(ORDER)
            .map(|assignment| assignment.order.task.id)
    }

    pub fn set_outcome(&self, outcome: &Result<(), String>) -> Result<()> {
        self.write(OUTCOME, outcome)
    }

    /// `None` if the job was killed, or never started.
    pub fn outcome(&self) -> Option<Result<(), String>> {
        self.read(OUTCOME)
    }

    /// Its job must have left the queue.
    pub async fn merge_into(&self, main: &Store) -> Result<()> {
        main.merge(&self.home, None).await?;
        let _ = fs::remove_file(self.file(UNMERGED));
        Ok(())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn read<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.file(name)).ok()?).ok()
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.file(name);
        fs::write(&path, serde_json::to_vec(value).expect("plain data"))
            .map_err(Error::writing(&path))
    }
}
