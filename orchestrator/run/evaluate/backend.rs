//! Carries out the scheduler's decisions with a real executor and the store.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::answers::{Block, Stop};
use super::recorder::SampleRecorder;
use super::{Evaluation, Prerequisites};
use crate::analysis::schedule::{LaunchBackend, Observed};
use crate::analysis::verdict::{Answer, Round};
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::foundation::event::Event;
use crate::foundation::outcome::{Failure, Status};
use crate::foundation::phase::Phase;
use crate::foundation::retry;
use crate::host::executor::protocol::Ending;
use crate::host::executor::{Executor, FILES_FOLDER, ImageBuilder, ImageId};
use crate::host::slot::Slot;
use crate::run::launch::{ArmBuild, ArmLaunch, Launched, Launcher, Runnable};
use crate::storage::LaunchId;
use crate::storage::observation::{Launch, Role};
use crate::trees::git::TreeId;
use crate::trees::patch::Base;
use crate::trees::python;
use crate::trees::reach::Targets;

pub struct RealBackend<'a, E> {
    pub recorder: SampleRecorder<'a, E>,
    /// Where images are built, and later where arms are launched.
    pub slot: Slot,
    /// What clients run from, if not the parent.
    pub client: Option<Rc<Runnable>>,
    prerequisites: &'a Prerequisites,
    base: ImageId,
    pub(super) runnable: HashMap<TreeId, Rc<Runnable>>,
    /// The builds that failed ahead of their arm's first launch, which reports them.
    unbuilt: HashMap<TreeId, Failure>,
    pub(super) last_launch: HashMap<TreeId, LaunchId>,
    pub(super) block: Block,
    pub(super) takes_turns: bool,
}

impl<'a, E: Executor> RealBackend<'a, E> {
    pub fn new(
        recorder: SampleRecorder<'a, E>,
        prerequisites: &'a Prerequisites,
        base: ImageId,
        slot: Slot,
    ) -> Self {
        let (runnable, unbuilt, last_launch) = Default::default();
        let takes_turns = recorder.evaluation.plan.task.primary().take_turns;
        Self {
            recorder,
            slot,
            client: None,
            prerequisites,
            base,
            runnable,
            unbuilt,
            last_launch,
            block: Block::default(),
            takes_turns,
        }
    }

    /// Makes the images of the references and of these arms, so that no slot waits for them.
    pub async fn build_ahead(&mut self, arms: &[TreeId]) -> Result<()> {
        let plan = self.recorder.evaluation.plan;
        for arm in [&plan.parent, &plan.human].into_iter().chain(arms) {
            if let Err(failure) = self.build(arm).await? {
                let is_hopeless = *arm == plan.parent || failure.cause.holds_up_everything();
                self.unbuilt.insert(arm.clone(), failure);
                if is_hopeless {
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn parent(&self) -> Option<Rc<Runnable>> {
        self.runnable
            .get(&self.recorder.evaluation.plan.parent)
            .cloned()
    }

    async fn build(&mut self, arm: &TreeId) -> Result<Result<(), Failure>> {
        if let Some(failure) = self.unbuilt.remove(arm) {
            return Ok(Err(failure));
        }
        if !self.runnable.contains_key(arm) {
            match self.image(arm).await? {
                Ok(image) => self
                    .runnable
                    .insert(arm.clone(), self.runnable_from(arm, image)?.into()),
                Err(failure) => return Ok(Err(failure)),
            };
        }
        Ok(Ok(()))
    }

    pub(super) fn launcher(&self) -> Launcher<'_, E> {
        let Evaluation {
            plan,
            executor,
            scratch,
            settings,
            ..
        } = self.recorder.evaluation;
        Launcher {
            executor,
            task: &plan.task,
            slot: &self.slot,
            models: &self.prerequisites.assets.model_folders,
            scratch,
            tolerates_disturbance: settings.allow_disturbed,
            seat: None,
        }
    }

    /// The parent's image is the base, built. Any other arm's is the parent's with its changes, so that a build has
    /// only those to compile.
    async fn image(&mut self, arm: &TreeId) -> Result<Result<ImageId, Failure>> {
        let Evaluation {
            plan,
            executor,
            listener,
            ..
        } = self.recorder.evaluation;
        let from = self
            .runnable
            .get(&plan.parent)
            .map_or(&self.base, |parent| &parent.image)
            .clone();
        let changes = plan.changes(arm)?;
        let needs_build = *arm == plan.parent || plan.needs_build(arm)?;
        let build = plan.task.build.as_ref().filter(|_| needs_build);
        if changes.is_empty() && build.is_none() {
            return Ok(Ok(from));
        }
        let key = digest::key(&(
            &from,
            arm,
            build.map(|build| (&build.command, &plan.task.env)),
        ));
        if let Some(image) = executor.images().find(&self.base, &key).await {
            return Ok(Ok(image));
        }
        self.announce(arm, Phase::Build, 0);
        let request = ArmBuild {
            label: &self.recorder.label(arm),
            base: &self.base,
            from: &from,
            changes: &changes,
            build,
            key: &key,
        };
        let Launched { launch, products } = self.launcher().build(request).await;
        let image = products.image;
        self.record(arm, &from, &launch).await?;
        Ok(image.ok_or_else(|| launch.failure.expect("a build without an image has failed")))
    }

    fn runnable_from(&self, arm: &TreeId, image: ImageId) -> Result<Runnable> {
        let plan = self.recorder.evaluation.plan;
        let parent = plan.repo.snapshot(&plan.parent)?;
        let has_hook = parent.file("sitecustomize.py".as_ref()).is_some();
        let mut targets = Targets::new(&parent, &plan.changes(arm)?);
        let benchmark = parent
            .paths()?
            .into_iter()
            .filter(|path| python::is_source(path) && plan.task.protects(path));
        targets.benchmark = benchmark
            .filter_map(|path| path.into_os_string().into_string().ok())
            .collect();
        let own_sources = plan
            .task
            .own_files()
            .keys()
            .filter(|path| python::is_source(path.as_ref()));
        targets
            .benchmark
            .extend(own_sources.map(|path| format!("../{FILES_FOLDER}/{path}")));
        Ok(Runnable {
            image,
            caches: OnceCell::new(),
            targets,
            has_hook,
        })
    }

    /// The guard against forged results needs to have seen the parent's benchmark print its own.
    fn warn_of_unwitnessed_results(&self, parents: &Launch) {
        let Evaluation {
            plan,
            listener,
            study,
            ..
        } = self.recorder.evaluation;
        let Some(trace) = parents.trace.as_ref().filter(|_| study.is_none()) else {
            return;
        };
        for (index, workload) in plan.task.workloads.iter().enumerate() {
            if !workload.is_script()
                && !plan.task.is_served(workload)
                && !trace.witnessed.contains(&index)
            {
                listener.on(Event::Warning(&format!(
                    "no protected Python was seen to print the result of `{}`, so a patch could print a false one; \
                     a `script` is timed from outside",
                    crate::foundation::text::one_line(&workload.name, 80)
                )));
            }
        }
    }

    fn announce(&self, arm: &TreeId, phase: Phase, block: u32) {
        self.recorder.evaluation.listener.on(Event::LaunchStarted {
            arm: &self.recorder.label(arm),
            phase,
            block,
        });
    }

    pub(super) async fn record(
        &mut self,
        arm: &TreeId,
        image: &ImageId,
        launch: &Launch,
    ) -> Result<()> {
        let Evaluation {
            plan,
            store,
            listener,
            ..
        } = self.recorder.evaluation;
        self.last_launch.insert(
            arm.clone(),
            store
                .add_launch(self.recorder.run, arm, image, launch)
                .await?,
        );
        let metric = plan.task.primary().metric();
        let primary = launch
            .steps
            .iter()
            .filter_map(|step| step.round.as_ref())
            .find(|(workload, _)| *workload == 0);
        let figure =
            primary.and_then(|(_, reading)| Some((metric, *reading.metrics.get(&metric)?)));
        listener.on(Event::LaunchEnded {
            arm: &self.recorder.label(arm),
            phase: launch.phase,
            block: launch.block,
            seconds: launch.duration_s,
            result: launch.failure.as_ref().map_or(Ok(figure), Err),
        });
        Ok(())
    }
}

impl<E: Executor> LaunchBackend for RealBackend<'_, E> {
    async fn launch(
        &mut self,
        arm: &TreeId,
        phase: Phase,
        block: u32,
    ) -> Result<Result<Observed, Failure>> {
        if let Some(launch) = self.block.launched.remove(arm) {
            return Ok(observe(launch));
        }
        if let Err(failure) = self.build(arm).await? {
            return Ok(Err(failure));
        }
        self.announce(arm, phase, block);
        let (ours, parent) = (
            self.runnable[arm].clone(),
            &self.recorder.evaluation.plan.parent,
        );
        let client = self.client.as_ref().unwrap_or(&self.runnable[parent]);
        let request = ArmLaunch {
            label: &self.recorder.label(arm),
            arm: &ours,
            reference: client,
            phase,
            block,
            inputs: &self.block.inputs,
            is_study: self.recorder.evaluation.study.is_some(),
        };
        let Launched { launch, products } = self.launcher().launch(request).await;
        let answers = launch.failure.is_none().then_some(products.answers);
        self.block
            .answers
            .extend(answers.map(|answers| (arm.clone(), answers)));
        self.record(arm, &ours.image, &launch).await?;
        if arm == parent {
            self.warn_of_unwitnessed_results(&launch);
        }
        Ok(observe(launch))
    }

    async fn begin_block(&mut self, arms: &[TreeId], block: u32) -> Result<Result<(), Failure>> {
        if !self.recorder.evaluation.plan.task.has_script() {
            return Ok(Ok(()));
        }
        let made = Stop::split(self.make_inputs().await)?;
        if made.is_ok() && self.takes_turns && block > 0 {
            self.take_turns(arms, block).await?;
        }
        Ok(made)
    }

    async fn wrong_answers(
        &mut self,
        arms: &[TreeId],
        block: u32,
    ) -> Result<Result<BTreeMap<TreeId, String>, Failure>> {
        if !self.recorder.evaluation.plan.task.has_script() {
            return Ok(Ok(BTreeMap::new()));
        }
        Stop::split(self.judge_answers(arms, block).await)
    }

    async fn back_off(&mut self, failure: &Failure, attempt: u32) {
        let wait = retry::wait_after(attempt);
        retry::warn(self.recorder.evaluation.listener)(failure, wait);
        tokio::time::sleep(wait).await;
    }

    async fn reject(&mut self, arm: &TreeId, failure: &Failure) -> Result<()> {
        self.recorder
            .evaluation
            .store
            .fail_launch(self.last_launch[arm], failure)
            .await
    }

    async fn settle(
        &mut self,
        arm: &TreeId,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()> {
        self.recorder.settle(arm, status, failure).await
    }
}

fn observe(launch: Launch) -> Result<Observed, Failure> {
    launch.failure.map_or(Ok(()), Err)?;
    let (mut observed, mut rounds) = (
        Observed {
            trace: launch.trace,
            ..Observed::default()
        },
        BTreeMap::<_, Vec<_>>::new(),
    );
    for step in launch.steps {
        if let Some((workload, reading)) = step.round {
            let round = Round {
                reading,
                wall_s: step.finished.elapsed.as_secs_f64(),
                power_w: step.power_w,
            };
            rounds.entry(workload).or_default().push(round);
        } else if step.role == Role::Check {
            let exited_well = step.finished.ending == Ending::Exited(0);
            observed.answer = Some(Answer {
                exited_well,
                output: step.finished.answer.bytes,
            });
        }
    }
    Ok(Observed {
        rounds: rounds.into_values().map(Round::combine).collect(),
        ..observed
    })
}
