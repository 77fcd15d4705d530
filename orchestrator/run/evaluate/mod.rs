//! Evaluates the samples of one task: plans the arms, measures them side by side and stores what happened.

mod answers;
mod backend;
mod plan;
mod preview;
mod recorder;
mod study;
mod turns;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use self::backend::RealBackend;
pub use self::plan::{Fate, Plan, PlannedSample, resolve};
pub use self::preview::Preview;
use self::recorder::SampleRecorder;
pub use self::study::measure_side_by_side;
use crate::analysis::schedule::{Conclusion, Scheduler};
use crate::analysis::verdict::{Rule, Sitting};
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Home;
use crate::foundation::outcome::{Cause, Failure, Status};
use crate::foundation::retry;
use crate::host::executor::{BaseRequest, BuildLog, Executor, ImageBuilder, ImageId};
use crate::host::slot::{Hardware, Slot};
use crate::input::assets::{self, Assets};
use crate::storage::{NewRun, ResultKey, Store, StudyPlace};
use crate::trees::git::TreeId;

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct Settings {
    /// The most timed launches for one sample
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u32).range(2..=1000))]
    pub max_launches: u32,
    /// Seeds the order of the arms [default: random, and stored]
    #[arg(long)]
    pub seed: Option<u32>,
    /// Count a launch even if the GPU was throttled by heat or had another process on it
    #[arg(long)]
    pub allow_disturbed: bool,
    /// Measure even the samples that have a finished result.
    #[arg(skip)]
    pub remeasure: bool,
    #[arg(skip)]
    pub is_demo: bool,
    #[command(flatten)]
    pub rule: Rule,
}

pub struct Evaluation<'a, E> {
    pub plan: &'a Plan,
    pub executor: &'a E,
    pub store: &'a Store,
    pub hardware: &'a Hardware,
    pub settings: &'a Settings,
    pub listener: &'a dyn Listener,
    /// Where caches are kept between launches.
    pub scratch: &'a Path,
    pub study: Option<StudyPlace>,
}

/// What must be at hand before it can be told whether a stored result still holds.
pub struct Prerequisites {
    assets: Assets,
    /// `None` if nothing is to be launched.
    environment: Option<Result<String, Failure>>,
}

/// A sitting whose images are built, and which lacks only a slot.
pub struct PreparedSitting<'a, E> {
    backend: RealBackend<'a, E>,
    arms: Vec<TreeId>,
    seed: u32,
}

impl<'a, E: Executor> Evaluation<'a, E> {
    /// Fetches the models, the data and the image to build on.
    pub async fn provide(&self, home: &Home) -> Prerequisites {
        let Plan {
            task,
            parent,
            samples,
            ..
        } = self.plan;
        if !samples.is_empty() && samples.iter().all(|sample| sample.fate != Fate::Measure) {
            return Prerequisites {
                assets: Assets::default(),
                environment: None,
            };
        }
        let (assets, environment) = match assets::fetch(task, home, self.listener).await {
            Ok(assets) => (
                assets,
                self.with_retries(async || {
                    self.executor.images().environment_key(task, parent).await
                })
                .await,
            ),
            Err(failure) => (Assets::default(), Err(failure)),
        };
        Prerequisites {
            assets,
            environment: Some(environment),
        }
    }

    /// The samples that have no finished result under this setup.
    pub async fn unfinished(
        &self,
        prerequisites: &Prerequisites,
    ) -> Result<Vec<&'a PlannedSample>> {
        let (key, mut to_do) = (self.setup(&self.sitting(), prerequisites).key(), Vec::new());
        for planned in &self.plan.samples {
            if self.settings.remeasure || !self.store.reuse_result(&key, &planned.sample).await? {
                to_do.push(planned);
            }
        }
        self.listener.on(Event::Planned {
            to_do: to_do.len(),
            reused: self.plan.samples.len() - to_do.len(),
        });
        Ok(to_do)
    }

    /// Begins a run of these samples, or with none, of the references alone. `None` if it is over without a launch.
    pub async fn prepare(
        &'a self,
        prerequisites: &'a Prerequisites,
        samples: Vec<&'a PlannedSample>,
        workshop: Slot,
    ) -> Result<Option<PreparedSitting<'a, E>>> {
        let Plan {
            repo,
            parent,
            human,
            ..
        } = self.plan;
        let is_bare = samples.is_empty();
        let base = match &prerequisites.environment {
            _ if !is_bare && samples.iter().all(|sample| sample.fate != Fate::Measure) => None,
            Some(Err(failure)) => Some(Err(failure.clone())),
            _ => Some(self.base_image(&workshop).await?),
        };
        let (sitting, seed) = (
            self.sitting(),
            self.settings.seed.unwrap_or_else(rand::random),
        );
        let run = NewRun {
            setup: self.setup(&sitting, prerequisites),
            human_patch: &repo.snapshot(parent)?.diff_to(&repo.snapshot(human)?)?,
            base_image: base.as_ref().and_then(|base| base.as_ref().ok()),
            planned: samples.iter().map(|planned| &planned.sample).collect(),
            study: self.study.as_ref(),
            seed,
            is_demo: self.settings.is_demo,
        };
        let recorder = SampleRecorder {
            evaluation: self,
            run: self.store.add_run(&run).await?,
            samples,
            caveats: Default::default(),
        };
        let arms = recorder.settle_without_launch().await?;
        match base {
            None => Ok(None),
            Some(Err(failure)) if is_bare => Err(Error::Incomplete(failure.error)),
            Some(Err(failure)) => {
                for arm in &arms {
                    recorder
                        .settle(arm, Status::InfraError, Some(&failure))
                        .await?;
                }
                Ok(None)
            }
            Some(Ok(base)) => {
                let mut backend = RealBackend::new(recorder, prerequisites, base, workshop);
                backend.build_ahead(&arms).await?;
                Ok(Some(PreparedSitting {
                    backend,
                    arms,
                    seed,
                }))
            }
        }
    }

    async fn base_image(&self, workshop: &Slot) -> Result<Result<ImageId, Failure>> {
        let Plan {
            task, repo, parent, ..
        } = self.plan;
        let rebuilds: Result<Vec<_>> = self
            .plan
            .arms()
            .into_iter()
            .map(|arm| self.plan.needs_build(arm))
            .collect();
        let (parent, any_arm_rebuilds) = (&repo.snapshot(parent)?, rebuilds?.contains(&true));
        let activity = match task.pins() {
            Some(pins) => {
                format!(
                    "preparing the base image; its {} pinned packages are installed only once",
                    pins.packages.len()
                )
            }
            None => "preparing the base image".into(),
        };
        self.listener.on(Event::Preparing(&activity));
        let request = BaseRequest {
            task,
            parent,
            any_arm_rebuilds,
            cores: &workshop.cores,
        };
        match self
            .with_retries(async || {
                self.executor
                    .images()
                    .base(request, &BuildLog::new("building the base image"))
                    .await
            })
            .await
        {
            Err(Failure {
                cause: Cause::WrongImage,
                error,
            }) => Err(Error::WrongImage {
                image: task.image.base.clone(),
                problem: error,
            }),
            base => Ok(base),
        }
    }

    async fn with_retries<T>(
        &self,
        work: impl AsyncFn() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let explained = async || match work().await {
            Err(failure) => Err(self.executor.host_fault().await.unwrap_or(failure)),
            done => done,
        };
        retry::with_retries(|| explained(), retry::warn(self.listener)).await
    }

    fn sitting(&self) -> Sitting {
        let (task, parent, human) = (
            self.plan.task.clone(),
            self.plan.parent.clone(),
            self.plan.human.clone(),
        );
        Sitting {
            task,
            parent,
            human,
            max_launches: self.settings.max_launches,
            arms: BTreeMap::new(),
        }
    }

    fn setup<'s>(
        &'s self,
        sitting: &'s Sitting,
        prerequisites: &'s Prerequisites,
    ) -> ResultKey<'s> {
        let environment = prerequisites
            .environment
            .as_ref()
            .and_then(|found| found.as_deref().ok());
        ResultKey {
            sitting,
            executor: E::KIND,
            environment,
            models: &prerequisites.assets.model_revisions,
            hardware: self.hardware,
        }
    }
}

impl<E: Executor> PreparedSitting<'_, E> {
    pub async fn measure(mut self, slot: Slot) -> Result<Conclusion> {
        let evaluation = self.backend.recorder.evaluation;
        self.backend.slot = slot;
        Scheduler::new(
            &mut self.backend,
            evaluation.sitting(),
            self.arms,
            evaluation.settings.rule,
            self.seed.into(),
        )
        .run()
        .await
    }
}
