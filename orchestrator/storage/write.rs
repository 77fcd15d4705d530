//! Adding to the store. Each call is one transaction.

use std::collections::BTreeSet;

use sqlx::types::Json;
use sqlx::{Sqlite, SqliteConnection, Transaction, query, query_scalar};

use super::{LaunchId, RunId, Store, StudyPlace};
use crate::analysis::verdict::Sitting;
use crate::foundation::clock;
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::foundation::outcome::{Caveat, Failure, Flag, Status};
use crate::host::executor::{ExecutorKind, ImageId};
use crate::host::slot::Hardware;
use crate::input::samples::Sample;
use crate::input::task::Task;
use crate::storage::observation::Launch;
use crate::trees::git::TreeId;
use crate::trees::overlap::Overlap;
use crate::trees::patch::Repairs;

/// All that could change a result.
pub struct ResultKey<'a> {
    pub sitting: &'a Sitting,
    pub executor: ExecutorKind,
    /// The executor's key for it, unless nothing is to be launched or it cannot be had.
    pub environment: Option<&'a str>,
    /// Each with its revision.
    pub models: &'a [String],
    pub hardware: &'a Hardware,
}

pub struct NewRun<'a> {
    pub setup: ResultKey<'a>,
    pub human_patch: &'a [u8],
    pub base_image: Option<&'a ImageId>,
    pub planned: Vec<&'a Sample>,
    pub study: Option<&'a StudyPlace>,
    pub seed: u32,
    pub is_demo: bool,
}

pub struct NewSample<'a> {
    pub sample: &'a Sample,
    pub tree: Option<&'a TreeId>,
    pub repairs: &'a Repairs,
    pub flags: &'a BTreeSet<Flag>,
    pub overlap: Option<&'a Overlap>,
    pub status: Status,
    pub failure: Option<&'a Failure>,
}

impl ResultKey<'_> {
    /// Equal for two runs whose results can stand in for each other.
    pub fn key(&self) -> String {
        let Sitting {
            task,
            parent,
            human,
            max_launches,
            ..
        } = self.sitting;
        let task = Task {
            repo: String::new(),
            aliases: Vec::new(),
            published: None,
            audit: None,
            ..task.clone()
        };
        digest::key(&(
            task,
            parent,
            human,
            max_launches,
            self.executor,
            self.environment,
            self.models,
            self.hardware,
        ))
    }
}

impl Store {
    pub async fn add_run(&self, run: &NewRun<'_>) -> Result<RunId> {
        let Sitting {
            task,
            parent,
            human,
            max_launches,
            ..
        } = run.setup.sitting;
        let planned = run.planned.iter().map(|sample| {
            (
                &sample.agent.agent_name,
                &sample.agent.model_name,
                sample.index,
            )
        });
        let mut transaction = self.begin().await?;
        let insert = query_scalar(
            "INSERT INTO runs (task_id, human_commit, task, parent_tree, human_tree, human_patch, executor, base_image,
                               models, hardware, host, planned, study, max_launches, seed, is_demo, setup_key, evalk_version,
                               started_at, is_focused)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        );
        let insert = (insert
            .bind(&task.id)
            .bind(&task.human_commit)
            .bind(Json(task))
            .bind(parent)
            .bind(human))
        .bind(add_blob(&mut transaction, run.human_patch).await?)
        .bind(run.setup.executor)
        .bind(run.base_image.map(|image| &image.0))
        .bind(Json(run.setup.models))
        .bind(Json(run.setup.hardware))
        .bind(
            rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned(),
        )
        .bind(Json(planned.collect::<Vec<_>>()))
        .bind(run.study.map(Json))
        .bind(max_launches)
        .bind(run.seed)
        .bind(run.is_demo)
        .bind(run.setup.key())
        .bind(env!("CARGO_PKG_VERSION"))
        .bind(clock::now())
        .bind(task.is_focused());
        let id = insert.fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(id)
    }

    pub async fn add_launch(
        &self,
        run: RunId,
        arm: &TreeId,
        image: &ImageId,
        launch: &Launch,
    ) -> Result<LaunchId> {
        let mut transaction = self.begin().await?;
        let insert = query_scalar(
            "INSERT INTO launches (run_id, tree, image, phase, block, started_at, duration_s, trace, telemetry, cause, error)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        );
        let id = (insert
            .bind(run)
            .bind(arm)
            .bind(&image.0)
            .bind(launch.phase)
            .bind(launch.block))
        .bind(&launch.started_at)
        .bind(launch.duration_s)
        .bind(launch.trace.as_ref().map(Json))
        .bind(Json(&launch.telemetry))
        .bind(launch.failure.as_ref().map(|failure| failure.cause))
        .bind(launch.failure.as_ref().map(|failure| &failure.error))
        .fetch_one(&mut *transaction)
        .await?;
        for (position, step) in (0u32..).zip(&launch.steps) {
            let insert = query(
                "INSERT INTO steps (launch_id, position, role, command, ending, elapsed_s, log, omitted_bytes, answer,
                                    workload, reading, started_s, power_w)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            );
            (insert
                .bind(id)
                .bind(position)
                .bind(step.role)
                .bind(&step.command))
            .bind(step.finished.ending.to_string())
            .bind(step.finished.elapsed.as_secs_f64())
            .bind(add_blob(&mut transaction, &step.finished.log.bytes).await?)
            .bind(step.finished.log.omitted as i64)
            .bind(add_blob(&mut transaction, &step.finished.answer.bytes).await?)
            .bind(step.round.as_ref().map(|(workload, _)| *workload as i64))
            .bind(step.round.as_ref().map(|(_, reading)| Json(reading)))
            .bind(step.started_s)
            .bind(step.power_w)
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        Ok(id)
    }

    /// For a launch that looked sound until the parent's was there to compare it with.
    pub async fn fail_launch(&self, launch: LaunchId, failure: &Failure) -> Result<()> {
        let update = query("UPDATE launches SET cause = ?, error = ? WHERE id = ?");
        update
            .bind(failure.cause)
            .bind(&failure.error)
            .bind(launch)
            .execute(&self.0)
            .await?;
        Ok(())
    }

    /// Notes that a launch's scripts' answers have been held against the parent's, and what was wrong, if anything.
    pub(crate) async fn set_comparison(
        &self,
        launch: LaunchId,
        difference: Option<&str>,
    ) -> Result<()> {
        let update = query("UPDATE launches SET is_compared = TRUE, difference = ? WHERE id = ?");
        update
            .bind(difference)
            .bind(launch)
            .execute(&self.0)
            .await?;
        Ok(())
    }

    pub async fn add_sample(&self, run: RunId, new: &NewSample<'_>) -> Result<()> {
        self.add_sample_with_caveats(run, new, &BTreeSet::new())
            .await
    }

    pub(crate) async fn add_sample_with_caveats(
        &self,
        run: RunId,
        new: &NewSample<'_>,
        caveats: &BTreeSet<Caveat>,
    ) -> Result<()> {
        let Sample {
            item_id,
            agent,
            index,
            patch,
            ..
        } = new.sample;
        let mut transaction = self.begin().await?;
        let insert = query(
            "INSERT INTO samples (run_id, item_id, agent_name, model_name, sample_index, patch, tree, repairs, flags,
                                  overlap, status, cause, error, recorded_at, caveats)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        );
        (insert
            .bind(run)
            .bind(item_id)
            .bind(&agent.agent_name)
            .bind(&agent.model_name)
            .bind(index))
        .bind(add_blob(&mut transaction, patch).await?)
        .bind(new.tree)
        .bind(Json(new.repairs))
        .bind(Json(new.flags))
        .bind(new.overlap.map(Json))
        .bind(new.status)
        .bind(new.failure.map(|failure| failure.cause))
        .bind(new.failure.map(|failure| &failure.error))
        .bind(clock::now())
        .bind(Json(caveats))
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    /// If this very patch has a finished result under this setup, makes that the current one and returns true.
    pub async fn reuse_result(&self, setup_key: &str, sample: &Sample) -> Result<bool> {
        let latest = query_scalar(
            "SELECT s.id FROM runs r JOIN samples s ON s.run_id = r.id
             WHERE r.setup_key = ? AND agent_name = ? AND model_name = ? AND sample_index = ? AND patch = ?
             ORDER BY s.id DESC LIMIT 1",
        );
        let latest = latest
            .bind(setup_key)
            .bind(&sample.agent.agent_name)
            .bind(&sample.agent.model_name)
            .bind(sample.index);
        let id: Option<i64> = latest
            .bind(digest::sha256(&sample.patch))
            .fetch_optional(&self.0)
            .await?;
        let status = query_scalar("SELECT status FROM samples WHERE id = ?")
            .bind(id)
            .fetch_optional(&self.0)
            .await?;
        if matches!(status, None | Some(Status::InfraError)) {
            return Ok(false);
        }
        let copy_if_superseded = query(
            "INSERT INTO samples (run_id, item_id, agent_name, model_name, sample_index, patch, tree, repairs, flags,
                                  overlap, status, cause, error, recorded_at, caveats)
             SELECT run_id, item_id, agent_name, model_name, sample_index, patch, tree, repairs, flags,
                    overlap, status, cause, error, recorded_at, caveats
             FROM samples s JOIN runs r ON r.id = s.run_id
             WHERE s.id = ? AND EXISTS (
                 SELECT 1 FROM runs lr JOIN samples later ON later.run_id = lr.id
                 WHERE later.id > s.id AND lr.task_id = r.task_id AND lr.human_commit = r.human_commit
                   AND lr.is_focused = r.is_focused
                   AND (later.agent_name, later.model_name, later.sample_index) = (s.agent_name, s.model_name, s.sample_index))",
        );
        copy_if_superseded.bind(id).execute(&self.0).await?;
        Ok(true)
    }

    /// Takes the write lock at once. A transaction that asks for it later fails instead of waiting.
    pub(super) async fn begin(&self) -> Result<Transaction<'static, Sqlite>> {
        Ok(self.0.begin_with("BEGIN IMMEDIATE").await?)
    }
}

pub(super) async fn add_blob(connection: &mut SqliteConnection, bytes: &[u8]) -> Result<String> {
    let sha256 = digest::sha256(bytes);
    query("INSERT OR IGNORE INTO blobs (sha256, bytes) VALUES (?, ?)")
        .bind(&sha256)
        .bind(bytes)
        .execute(connection)
        .await?;
    Ok(sha256)
}
