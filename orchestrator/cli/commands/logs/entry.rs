//! Gathers from the store what `evalk logs` shows of one sample or reference.

use serde::Serialize;

use crate::foundation::error::Result;
use crate::foundation::outcome::Status;
use crate::foundation::phase::Phase;
use crate::storage::{RunId, Store, StoredLaunch, StoredRun, StoredSample, StoredStep};
use crate::trees::git::TreeId;

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Reference {
    Parent,
    Human,
}

/// One sample or reference with its launches. `--json` prints a list of these.
#[derive(Serialize)]
pub struct Entry {
    pub task_id: String,
    pub arm: String,
    /// `None` for a reference.
    pub status: Option<Status>,
    pub error: Option<String>,
    pub launches: Vec<Launch>,
}

#[derive(Serialize)]
pub struct Launch {
    /// It is a launch of the parent that is shown under a sample, whose failure it explains.
    pub of_parent: bool,
    #[serde(flatten)]
    pub launch: StoredLaunch,
    pub steps: Vec<StoredStep>,
}

pub struct Reader<'a> {
    pub store: &'a Store,
    /// If not, an arm is shown with the one launch that tells most.
    pub every_launch: bool,
}

impl Reference {
    pub fn tree(self, run: &StoredRun) -> &TreeId {
        match self {
            Self::Parent => &run.parent_tree,
            Self::Human => &run.human_tree,
        }
    }
}

impl Reader<'_> {
    pub async fn sample(&self, sample: StoredSample) -> Result<Entry> {
        let run = sample.run_id;
        let mut error = sample.error;
        let mut launches = Vec::new();
        if let Some(tree) = &sample.tree {
            if error.is_none() {
                error = self.wrong_answer(run, tree).await?;
            }
            // An empty patch has the parent's tree, but the parent's launches are not its own.
            if sample.status != Status::EmptyPatch {
                launches = self.launches(run, tree).await?;
            }
        }
        if sample.status == Status::InfraError {
            launches.extend(self.failures_of_parent(run).await?);
        }

        Ok(Entry {
            task_id: sample.task_id,
            arm: sample.agent.sample_label(sample.sample_index),
            status: Some(sample.status),
            error,
            launches,
        })
    }

    pub async fn reference(&self, run: &StoredRun, arm: Reference) -> Result<Entry> {
        let tree = arm.tree(run);
        Ok(Entry {
            task_id: run.task.id.clone(),
            arm: arm.to_string(),
            status: None,
            error: self.wrong_answer(run.id, tree).await?,
            launches: self.launches(run.id, tree).await?,
        })
    }

    async fn wrong_answer(&self, run: RunId, arm: &TreeId) -> Result<Option<String>> {
        let differences = self.store.differences(run).await?;
        let first = differences.get(arm);
        Ok(first.map(|difference| format!("a wrong answer: {difference}")))
    }

    async fn failures_of_parent(&self, run: RunId) -> Result<Vec<Launch>> {
        let parent = self.store.run(run).await?.parent_tree;
        let mut launches = self.launches(run, &parent).await?;
        launches.retain(|shown| shown.launch.cause.is_some());
        for launch in &mut launches {
            launch.of_parent = true;
        }
        Ok(launches)
    }

    async fn launches(&self, run: RunId, arm: &TreeId) -> Result<Vec<Launch>> {
        let mut stored = self.store.launches(run, arm).await?;
        if !self.every_launch {
            stored = Vec::from_iter(most_telling(&stored).cloned());
        }

        let mut launches = Vec::new();
        for launch in stored {
            launches.push(Launch {
                of_parent: false,
                steps: self.store.steps(launch.id).await?,
                launch,
            });
        }
        Ok(launches)
    }
}

/// The launch that failed, or else the untimed one, which has the check.
fn most_telling(launches: &[StoredLaunch]) -> Option<&StoredLaunch> {
    let untimed = launches
        .iter()
        .rfind(|launch| launch.phase == Phase::Untimed);
    lasting_failure(launches).or(untimed)
}

/// An arm's last failed launch, unless another try of it succeeded. It need not be the arm's last
/// launch, since a study goes on to the next block.
pub fn lasting_failure(launches: &[StoredLaunch]) -> Option<&StoredLaunch> {
    for (position, launch) in launches.iter().enumerate().rev() {
        let later = &launches[position + 1..];
        let was_overcome = match launch.phase {
            // Only the failed tries of these are stored. The sitting went on if anything follows.
            Phase::Control => !later.is_empty(),
            _ => later
                .iter()
                .any(|other| other.phase == launch.phase && other.block == launch.block),
        };
        if launch.cause.is_some() && !was_overcome {
            return Some(launch);
        }
    }
    None
}
