//! Reading samples, and the evidence that their verdicts rest on.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::types::Json;
use sqlx::{FromRow, query_as, query_scalar};

use super::{RunId, Store, StudyPlace};
use crate::analysis::parse::Reading;
use crate::analysis::verdict::{Answer, Round, Sitting};
use crate::foundation::error::Result;
use crate::foundation::outcome::{Cause, Caveat, Flag, Status};
use crate::host::executor::ExecutorKind;
use crate::host::executor::protocol::Ending;
use crate::host::slot::Hardware;
use crate::input::samples::Agent;
use crate::input::task::Task;
use crate::trees::git::TreeId;
use crate::trees::overlap::Overlap;
use crate::trees::patch::Repairs;
use crate::trees::reach::Trace;

#[derive(Clone, Debug, FromRow)]
pub struct StoredSample {
    pub run_id: RunId,
    pub task_id: String,
    pub is_demo: bool,
    pub item_id: String,
    #[sqlx(flatten)]
    pub agent: Agent,
    pub sample_index: u32,
    /// The patch's SHA-256.
    pub patch: String,
    pub tree: Option<TreeId>,
    #[sqlx(json)]
    pub repairs: Repairs,
    #[sqlx(json)]
    pub flags: BTreeSet<Flag>,
    #[sqlx(json(nullable))]
    pub overlap: Option<Overlap>,
    pub status: Status,
    pub cause: Option<Cause>,
    pub error: Option<String>,
    pub recorded_at: String,
    /// Of all its arm's launches.
    pub duration_s: f64,
    pub image: Option<String>,
}

#[derive(Clone, Debug, FromRow)]
pub struct StoredRun {
    pub id: RunId,
    #[sqlx(json)]
    pub task: Task,
    pub parent_tree: TreeId,
    pub human_tree: TreeId,
    /// The SHA-256 of the diff between the two.
    pub human_patch: String,
    #[sqlx(json(nullable))]
    pub study: Option<StudyPlace>,
    pub started_at: String,
    pub executor: ExecutorKind,
    #[sqlx(json)]
    pub hardware: Hardware,
    #[sqlx(json)]
    pub models: Vec<String>,
    pub max_launches: u32,
    pub evalk_version: String,
}

impl Store {
    /// The result that stands for each sample, by run.
    pub async fn current_samples(&self) -> Result<Vec<StoredSample>> {
        Ok(
            query_as("SELECT * FROM current_samples ORDER BY run_id, id")
                .fetch_all(&self.0)
                .await?,
        )
    }

    /// What last became of each of a task's samples, be it a fault of the host. By run.
    pub async fn latest_samples(&self, task: &Task) -> Result<Vec<StoredSample>> {
        let select = query_as(
            "SELECT * FROM described_samples WHERE id IN (
                 SELECT max(s.id) FROM runs r JOIN samples s ON s.run_id = r.id
                 WHERE task_id = ? AND human_commit = ? AND is_focused = ?
                 GROUP BY agent_name, model_name, sample_index)
             ORDER BY run_id, id",
        );
        Ok(select
            .bind(&task.id)
            .bind(&task.human_commit)
            .bind(task.is_focused())
            .fetch_all(&self.0)
            .await?)
    }

    /// For each task, the last run that launched anything.
    pub async fn latest_runs(&self) -> Result<Vec<StoredRun>> {
        let select = query_as(
            "SELECT * FROM runs WHERE id IN (
                 SELECT max(id) FROM runs WHERE id IN (SELECT run_id FROM launches)
                 GROUP BY task_id, human_commit, is_focused)
             ORDER BY task_id",
        );
        Ok(select.fetch_all(&self.0).await?)
    }

    /// The names of the hosts that anything was measured on.
    pub async fn hosts(&self) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT DISTINCT host FROM runs")
            .fetch_all(&self.0)
            .await?)
    }

    pub async fn run(&self, id: RunId) -> Result<StoredRun> {
        Ok(query_as("SELECT * FROM runs WHERE id = ?")
            .bind(id)
            .fetch_one(&self.0)
            .await?)
    }

    /// The first wrong answer of each arm whose script gave one.
    pub(crate) async fn differences(&self, run: RunId) -> Result<BTreeMap<TreeId, String>> {
        let select = query_as::<_, (TreeId, String, i64)>(
            "SELECT tree, difference, min(id) FROM launches WHERE run_id = ? AND difference IS NOT NULL GROUP BY tree",
        );
        let found = select.bind(run).fetch_all(&self.0).await?;
        Ok(found
            .into_iter()
            .map(|(arm, difference, _)| (arm, difference))
            .collect())
    }

    /// The caveats of a run's samples, by their arm.
    pub(crate) async fn caveats(&self, run: RunId) -> Result<BTreeMap<TreeId, BTreeSet<Caveat>>> {
        let select = query_as::<_, (TreeId, Json<BTreeSet<Caveat>>)>(
            "SELECT tree, caveats FROM samples WHERE run_id = ? AND tree IS NOT NULL AND caveats <> '[]' ORDER BY id",
        );
        let found = select.bind(run).fetch_all(&self.0).await?;
        Ok(found
            .into_iter()
            .map(|(arm, Json(caveats))| (arm, caveats))
            .collect())
    }

    /// The launches that did not fail, in the blocks in which the parent's did not either.
    pub async fn sitting(&self, run: &StoredRun) -> Result<Sitting> {
        let mut sitting = Sitting {
            task: run.task.clone(),
            parent: run.parent_tree.clone(),
            human: run.human_tree.clone(),
            max_launches: run.max_launches,
            arms: BTreeMap::new(),
        };
        let rounds = query_as::<_, (TreeId, u32, u32, f64, Option<f64>, Json<Reading>)>(
            "SELECT tree, block, workload, elapsed_s, power_w, reading FROM launches l JOIN steps ON launch_id = l.id
             WHERE run_id = ?1 AND phase = 'timed' AND cause IS NULL AND role = 'round' AND (is_compared OR NOT ?3)
               AND block IN (
                 SELECT block FROM launches WHERE run_id = ?1 AND tree = ?2 AND phase = 'timed' AND cause IS NULL)",
        );
        let mut by_workload = BTreeMap::<_, Vec<_>>::new();
        for (arm, block, workload, wall_s, power_w, Json(reading)) in rounds
            .bind(run.id)
            .bind(&run.parent_tree)
            .bind(run.task.has_script())
            .fetch_all(&self.0)
            .await?
        {
            by_workload
                .entry((arm, block, workload))
                .or_default()
                .push(Round {
                    reading,
                    wall_s,
                    power_w,
                });
        }
        for ((arm, block, _), rounds) in by_workload {
            sitting
                .arms
                .entry(arm)
                .or_default()
                .timed
                .entry(block)
                .or_default()
                .push(Round::combine(rounds));
        }
        let answers = query_as::<_, (TreeId, String, Vec<u8>)>(
            "SELECT tree, ending, bytes FROM launches l JOIN steps ON launch_id = l.id JOIN blobs ON sha256 = answer
             WHERE run_id = ? AND cause IS NULL AND role = 'check'",
        );
        for (arm, ending, output) in answers.bind(run.id).fetch_all(&self.0).await? {
            let exited_well = ending.parse() == Ok(Ending::Exited(0));
            sitting.arms.entry(arm).or_default().answer = Some(Answer {
                exited_well,
                output,
            });
        }
        for (arm, difference) in self.differences(run.id).await? {
            sitting.arms.entry(arm).or_default().answer = Some(Answer::wrong(difference));
        }
        let traces = query_as::<_, (TreeId, Json<Trace>)>(
            "SELECT tree, trace FROM launches WHERE run_id = ? AND trace IS NOT NULL",
        );
        for (arm, Json(trace)) in traces.bind(run.id).fetch_all(&self.0).await? {
            sitting.arms.entry(arm).or_default().trace = Some(trace);
        }
        Ok(sitting)
    }
}
