//! Evaluates the samples of one task.
//!
//! 1. A [`Plan`] applies the patches, and settles those that need no launch.
//! 2. [`Evaluation::provide`] fetches the models and data.
//! 3. [`Evaluation::unfinished`] leaves out the samples that have a stored result.
//! 4. [`Evaluation::prepare`] begins a run in the store, and builds the images.
//! 5. [`PreparedSitting::measure`] takes a slot. The scheduler decides what to launch, and
//!    [`backend`] launches it and stores what happened.

mod answers;
mod arm_images;
mod backend;
mod base_image;
mod mentions;
mod native;
mod observe;
mod outside;
mod plan;
mod preview;
mod recipe;
mod recorder;
mod replies;
mod settings;
mod study;
mod turns;

use std::collections::BTreeMap;
use std::path::Path;

use self::backend::RealBackend;
use self::base_image::{BaseBuild, BaseImage};
pub use self::plan::{Fate, Plan, PlannedSample, resolve};
pub use self::preview::Preview;
pub(crate) use self::recipe::ArmRecipe;
use self::recorder::SampleRecorder;
pub use self::settings::Settings;
pub use self::study::measure_side_by_side;
use crate::analysis::schedule::{Conclusion, Scheduler};
use crate::analysis::verdict::Sitting;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Home;
use crate::foundation::outcome::{Failure, Status};
use crate::host::executor::Executor;
use crate::host::slot::{Hardware, Slot};
use crate::input::assets::{self, Assets};
use crate::storage::{Confinement, NewRun, ResultKey, RunId, Store, StudyPlace};
use crate::trees::git::TreeId;

pub struct Evaluation<'a, E> {
    pub plan: &'a Plan,
    pub executor: &'a E,
    pub store: &'a Store,
    pub hardware: &'a Hardware,
    pub settings: &'a Settings,
    pub listener: &'a dyn Listener,
    /// Where caches are kept between launches.
    pub scratch: &'a Path,
    /// Set if the task is an arm of a study.
    pub study: Option<StudyPlace>,
}

/// The models, data and environment of a task. They are part of a result's key, so they are needed
/// even to tell whether a stored result still holds.
pub struct Prerequisites {
    assets: Assets,
    environment: Environment,
}

enum Environment {
    /// No sample is to be launched.
    NotNeeded,
    /// The assets, or the image to build on, could not be had.
    Unavailable(Failure),
    /// The executor's key for the environment.
    Known(String),
}

/// A sitting whose images are built, and which lacks only a slot.
pub struct PreparedSitting<'a, E> {
    backend: RealBackend<'a, E>,
    /// The distinct trees of the samples to measure.
    arms: Vec<TreeId>,
    seed: u32,
}

impl<'a, E: Executor> Evaluation<'a, E> {
    /// Fetches the models, the data and the image to build on.
    pub async fn provide(&self, home: &Home) -> Prerequisites {
        let samples: Vec<&PlannedSample> = self.plan.samples.iter().collect();
        if !needs_launches(&samples) {
            return Prerequisites {
                assets: Assets::default(),
                environment: Environment::NotNeeded,
            };
        }
        match assets::fetch(&self.plan.task, home, self.listener).await {
            Ok(assets) => Prerequisites {
                assets,
                environment: self.environment().await,
            },
            Err(failure) => Prerequisites {
                assets: Assets::default(),
                environment: Environment::Unavailable(failure),
            },
        }
    }

    /// The samples that have no finished result under today's key.
    pub async fn unfinished(
        &self,
        prerequisites: &Prerequisites,
    ) -> Result<Vec<&'a PlannedSample>> {
        let key = self.result_key(&self.empty_sitting(), prerequisites).key();
        let mut to_do = Vec::new();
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

    /// Begins a run of these samples, and builds its images on the cores of `workshop`.
    ///
    /// With no samples, the run measures the references alone. Returns `None` if the run is over
    /// without a launch.
    pub async fn prepare(
        &'a self,
        prerequisites: &'a Prerequisites,
        samples: Vec<&'a PlannedSample>,
        workshop: Slot,
    ) -> Result<Option<PreparedSitting<'a, E>>> {
        let base = if !needs_launches(&samples) {
            BaseBuild::without_output(BaseImage::NotNeeded)
        } else if let Environment::Unavailable(failure) = &prerequisites.environment {
            BaseBuild::without_output(BaseImage::Failed(failure.clone()))
        } else {
            self.build_base(&workshop.cores).await?
        };

        let seed = self.settings.seed.unwrap_or_else(rand::random);
        let run = self
            .add_run(prerequisites, &samples, &base.image, seed)
            .await?;
        self.store_base_build(run, &base).await?;
        if self.study.is_none() {
            for caveat in self.plan.blind_spots()? {
                self.store.add_run_caveat(run, caveat).await?;
            }
        }
        let has_samples = !samples.is_empty();
        let recorder = SampleRecorder::new(self, run, samples);
        let mut arms = recorder.settle_without_launch().await?;
        if let Some(failure) = &base.cannot_compile {
            arms = recorder.settle_native_arms(arms, failure).await?;
        }

        match base.image {
            BaseImage::NotNeeded => Ok(None),
            BaseImage::Failed(failure) if has_samples => {
                for arm in &arms {
                    recorder
                        .settle(arm, Status::InfraError, Some(&failure))
                        .await?;
                }
                Ok(None)
            }
            BaseImage::Failed(failure) => Err(Error::incomplete(&failure)),
            BaseImage::Built(image) => {
                let mut backend =
                    RealBackend::new(recorder, &prerequisites.assets, image, workshop);
                backend.clients_that_vary = self.plan.clients_that_vary()?;
                backend.build_ahead(&arms).await?;
                Ok(Some(PreparedSitting {
                    backend,
                    arms,
                    seed,
                }))
            }
        }
    }

    async fn add_run(
        &self,
        prerequisites: &Prerequisites,
        samples: &[&PlannedSample],
        base: &BaseImage,
        seed: u32,
    ) -> Result<RunId> {
        let sitting = self.empty_sitting();
        let run = NewRun {
            setup: self.result_key(&sitting, prerequisites),
            human_patch: &self.plan.human_patch()?,
            base_image: base.id(),
            planned: samples.iter().map(|planned| &planned.sample).collect(),
            study: self.study.as_ref(),
            seed,
            is_demo: self.settings.is_demo,
        };
        let confinement = Confinement {
            executor: E::KIND,
            isolation: self.executor.isolation(&self.plan.task),
        };
        self.store.begin_run(&run, confinement).await
    }

    fn empty_sitting(&self) -> Sitting {
        Sitting {
            task: self.plan.task.clone(),
            parent: self.plan.parent.clone(),
            human: self.plan.human.clone(),
            max_launches: self.settings.max_launches,
            arms: BTreeMap::new(),
        }
    }

    fn result_key<'k>(
        &'k self,
        sitting: &'k Sitting,
        prerequisites: &'k Prerequisites,
    ) -> ResultKey<'k> {
        let environment = match &prerequisites.environment {
            Environment::Known(key) => Some(key.as_str()),
            Environment::NotNeeded | Environment::Unavailable(_) => None,
        };
        ResultKey {
            sitting,
            executor: E::KIND.kind(),
            environment,
            models: &prerequisites.assets.model_revisions,
            hardware: self.hardware,
        }
    }
}

impl<E: Executor> PreparedSitting<'_, E> {
    /// Launches the arms on this slot until each sample has its verdict or its last launch.
    pub(crate) async fn measure(mut self, slot: Slot) -> Result<Conclusion> {
        self.backend.slot = slot;
        let evaluation = self.backend.evaluation;
        let scheduler = Scheduler::new(
            &mut self.backend,
            evaluation.empty_sitting(),
            self.arms,
            evaluation.settings.rule,
            self.seed.into(),
        );
        scheduler.run().await
    }
}

/// A run with no samples launches the references.
fn needs_launches(samples: &[&PlannedSample]) -> bool {
    samples.is_empty() || samples.iter().any(|planned| planned.fate == Fate::Measure)
}
