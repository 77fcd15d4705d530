//! The folder of one task's Slurm job: what to measure, the job's own store, and how it ended.

use std::fs::{self, File};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::foundation::activity::Activity;
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::file_lock;
use crate::foundation::home::{Folder, Home};
use crate::input::task::Task;
use crate::run::sweep::{SweepOptions, TaskRequest};
use crate::storage::Store;

const ASSIGNMENT_FILE: &str = "order.json";
const OUTCOME_FILE: &str = "outcome.json";
const LOCK_FILE: &str = "lock";
/// It is written when a job is submitted and each time it starts, and removed by the merge.
const UNMERGED_MARKER: &str = "unmerged";

#[derive(Clone)]
pub struct JobDir {
    /// The folder's name. It is a hash, since a task's own id may hold any character.
    pub key: String,
    /// The folder as a home: it has a store of its own, and shares the main home's caches.
    pub home: Home,
}

/// What a job is to measure, and with which options.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub order: TaskRequest,
    pub terms: SweepOptions,
}

impl JobDir {
    pub fn new(main: &Home, key: String) -> Self {
        let path = main.path_of(Folder::Slurm).join(&key);
        Self {
            key,
            home: main.branch(path),
        }
    }

    pub fn of(main: &Home, task: &Task) -> Self {
        let mut key = digest::key(&(&task.id, &task.human_commit));
        // A task's focused workload and its commands can be in the queue together.
        if task.is_focused() {
            key.push_str("-focused");
        }
        Self::new(main, key)
    }

    /// The folders whose jobs may have results that the main store lacks.
    pub fn unmerged(main: &Home) -> Vec<Self> {
        let Ok(entries) = fs::read_dir(main.path_of(Folder::Slurm)) else {
            return Vec::new();
        };
        entries
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .map(|key| Self::new(main, key))
            .filter(|job_dir| job_dir.file(UNMERGED_MARKER).exists())
            .collect()
    }

    /// Readies the folder for a job that is about to be submitted.
    pub(crate) async fn write_assignment(
        &self,
        assignment: &Assignment,
        main: &Home,
    ) -> Result<()> {
        // The job's store gets the task's stored results, so that it does not measure them again.
        let store = Store::open(&self.home).await?;
        store.merge(main, Some(&assignment.order.task.id)).await?;
        store.close().await;

        let _ = fs::remove_file(self.file(OUTCOME_FILE));
        self.write(ASSIGNMENT_FILE, assignment)?;
        self.mark_unmerged()
    }

    /// The job itself calls this when it starts, and holds the returned lock until it ends.
    pub(crate) fn begin(&self) -> Result<(Assignment, File)> {
        let lock = self.lock()?;
        self.mark_unmerged()?;
        let Some(assignment) = self.read(ASSIGNMENT_FILE) else {
            return Err(Error::Usage {
                problem: format!(
                    "{} is damaged, or was written by another version of evalk",
                    self.file(ASSIGNMENT_FILE).display()
                ),
                hint: "run the same `evalk sweep --slurm` command again, which writes it anew"
                    .into(),
            });
        };
        Ok((assignment, lock))
    }

    pub fn task_id(&self) -> Option<String> {
        let assignment: Assignment = self.read(ASSIGNMENT_FILE)?;
        Some(assignment.order.task.id)
    }

    pub fn set_outcome(&self, outcome: &Result<(), String>) -> Result<()> {
        self.write(OUTCOME_FILE, outcome)
    }

    /// `None` if the job was killed, or never started.
    pub fn outcome(&self) -> Option<Result<(), String>> {
        self.read(OUTCOME_FILE)
    }

    /// Copies the job's results into the main store. The job must have left the queue.
    pub async fn merge_into(&self, main: &Store) -> Result<()> {
        main.merge(&self.home, None).await?;
        // If the marker stays, the results are merged again, which changes nothing.
        let _ = fs::remove_file(self.file(UNMERGED_MARKER));
        Ok(())
    }

    /// Makes a requeued job wait until its earlier try has really ended.
    fn lock(&self) -> Result<File> {
        let path = self.file(LOCK_FILE);
        let lock = File::create(&path).map_err(Error::writing(&path))?;
        if !file_lock::try_take(&lock) {
            let _activity = Activity::begin("waiting for this job's earlier try to end");
            let _ = lock.lock();
        }
        Ok(lock)
    }

    fn mark_unmerged(&self) -> Result<()> {
        self.write(UNMERGED_MARKER, &())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let json = fs::read(self.file(name)).ok()?;
        serde_json::from_slice(&json).ok()
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.file(name);
        let json = serde_json::to_vec(value).expect("plain data");
        fs::write(&path, json).map_err(Error::writing(&path))
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    #[test]
    fn the_hint_for_a_damaged_assignment_is_to_submit_again() {
        let folder = TempDir::new().unwrap();
        let job_dir = JobDir::new(&Home::new(Some(folder.path().into())), "key".into());
        fs::create_dir_all(job_dir.home.path()).unwrap();
        fs::write(job_dir.file(ASSIGNMENT_FILE), "{}").unwrap();

        let error = job_dir.begin().err().unwrap();
        assert!(
            error.to_string().contains("order.json is damaged"),
            "{error}"
        );
        assert!(error.hint().contains("`evalk sweep --slurm`"));
    }
}
