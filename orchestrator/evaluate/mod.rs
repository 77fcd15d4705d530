//! Evaluates the samples of one task: plans the arms, measures them side by side and stores what happened.

mod lab;
mod plan;
mod preview;

use std::collections::BTreeMap;

use tempfile::TempDir;

use self::lab::{Books, RealLab};
pub use self::plan::{Fate, Plan, PlannedSample};
pub use self::preview::Preview;
use crate::assets::{self, Assets};
use crate::error::{Error, Result};
use crate::event::{Event, Listener};
use crate::executor::{Executor, ImageId};
use crate::home::{Folder, Home};
use crate::launch::Launcher;
use crate::outcome::{Cause, Failure, Status};
use crate::schedule::{Conclusion, Scheduler};
use crate::slot::Slot;
use crate::store::{NewRun, Store};
use crate::verdict::{Rule, Sitting};

pub struct Evaluation<'a> {
    pub plan: &'a Plan,
    pub home: &'a Home,
    pub store: &'a Store,
    pub slot: &'a Slot,
    pub listener: &'a dyn Listener,
    pub rule: Rule,
    pub max_launches: u32,
    /// Orders the arms within each block.
    pub seed: u32,
    /// Measure even the samples that have a finished result.
    pub remeasure: bool,
    pub is_demo: bool,
}

impl Evaluation<'_> {
    /// Returns what the sitting found, if anything had to be launched.
    pub async fn run<E: Executor>(&self, executor: &E) -> Result<Option<Conclusion>> {
        let Plan { task, parent, human, samples, .. } = self.plan;
        let needs_launch = samples.is_empty() || samples.iter().any(|sample| sample.fate == Fate::Measure);
        let mut assets = Assets::default();
        let base = if needs_launch { Some(self.prepare(executor, &mut assets).await?) } else { None };
        let (parent, human) = (parent.clone(), human.clone());
        let sitting =
            Sitting { task: task.clone(), parent, human, max_launches: self.max_launches, arms: BTreeMap::new() };
        let run = NewRun {
            sitting: &sitting,
            executor: E::KIND,
            base_image: base.as_ref().and_then(|base| base.as_ref().ok()),
            models: &assets.model_revisions,
            hardware: &self.slot.hardware,
            seed: self.seed,
            is_demo: self.is_demo,
        };
        let to_do = self.unfinished(&run.setup_key()).await?;
        if to_do.is_empty() && !samples.is_empty() {
            return Ok(None);
        }

        let books = Books { evaluation: self, run: self.store.add_run(&run).await?, executor: E::KIND, samples: to_do };
        let arms = books.settle_without_launch().await?;
        let base = match base {
            Some(Ok(base)) if !arms.is_empty() || samples.is_empty() => base,
            Some(Err(failure)) if samples.is_empty() => return Err(Error::Incomplete(failure.error)),
            Some(Err(failure)) => {
                for arm in &arms {
                    books.settle(arm, Status::InfraError, Some(&failure)).await?;
                }
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let work = self.home.folder(Folder::Work)?;
        let scratch = TempDir::new_in(&work).map_err(Error::writing(&work))?;
        let mut lab = RealLab::new(
            books,
            Launcher { executor, task, slot: self.slot, models: &assets.model_folders, scratch: scratch.path() },
            base,
        );
        Scheduler::new(&mut lab, sitting, arms, self.rule, self.seed.into()).run().await.map(Some)
    }

    /// Fetches what launches need, and makes the base image.
    async fn prepare(&self, executor: &impl Executor, assets: &mut Assets) -> Result<Result<ImageId, Failure>> {
        let Plan { task, repo, parent, .. } = self.plan;
        match assets::fetch(task, self.home, self.listener).await {
            Ok(fetched) => *assets = fetched,
            Err(failure) => return Ok(Err(failure)),
        }
        let rebuilds: Result<Vec<_>> = self.plan.arms().into_iter().map(|arm| self.plan.needs_build(arm)).collect();
        self.listener.on(Event::Preparing("preparing the base image"));
        match executor.base_image(task, &repo.snapshot(parent)?, rebuilds?.contains(&true)).await {
            Err(Failure { cause: Cause::WrongImage, error }) => {
                Err(Error::WrongImage { image: task.image.base.clone(), problem: error })
            }
            base => Ok(base),
        }
    }

    async fn unfinished(&self, setup_key: &str) -> Result<Vec<&PlannedSample>> {
        let mut to_do = Vec::new();
        for planned in &self.plan.samples {
            if self.remeasure || !self.store.reuse_result(setup_key, &planned.sample).await? {
                to_do.push(planned);
            }
        }
        self.listener.on(Event::Planned { to_do: to_do.len(), reused: self.plan.samples.len() - to_do.len() });
        Ok(to_do)
    }
}
