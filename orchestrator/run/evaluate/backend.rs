//! Carries out the scheduler's decisions with a real executor and the store.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::Evaluation;
use super::observe::{observe, primary_figure};
use super::recorder::SampleRecorder;
use crate::analysis::schedule::{LaunchBackend, Observed, Stop};
use crate::foundation::error::Result;
use crate::foundation::event::Event;
use crate::foundation::outcome::{Failure, Status};
use crate::foundation::phase::Phase;
use crate::foundation::retry;
use crate::foundation::text::one_line;
use crate::host::executor::{Executor, ImageId};
use crate::host::slot::Slot;
use crate::input::assets::Assets;
use crate::input::task::Workload;
use crate::run::launch::{Answers, ArmLaunch, Inputs, Launched, Launcher, Runnable};
use crate::storage::LaunchId;
use crate::storage::observation::Launch;
use crate::trees::git::TreeId;

/// The state of one sitting. `arm_images.rs`, `answers.rs` and `turns.rs` have more of its methods.
pub struct RealBackend<'a, E> {
    pub evaluation: &'a Evaluation<'a, E>,
    pub recorder: SampleRecorder<'a, E>,
    assets: &'a Assets,
    /// Where images are built at first, and later where arms are launched.
    pub slot: Slot,
    /// What clients run from, if not the parent. A study sets this.
    pub client: Option<Rc<Runnable>>,

    pub base: ImageId,
    /// The arms that have an image.
    pub built: HashMap<TreeId, Rc<Runnable>>,
    /// The builds that failed ahead of time. Each is reported when its arm is to be launched.
    pub failed_builds: HashMap<TreeId, Failure>,

    pub last_launch: HashMap<TreeId, LaunchId>,
    pub block: Block,
    /// The arms of a timed block are launched together, and alternate at each iteration.
    pub takes_turns: bool,
}

/// The block that is being launched.
#[derive(Default)]
pub struct Block {
    pub inputs: Inputs,
    pub answers: BTreeMap<TreeId, Answers>,
    /// The launches that took turns, until the scheduler asks for each.
    pub launched_together: BTreeMap<TreeId, Launch>,
}

impl<'a, E: Executor> RealBackend<'a, E> {
    pub fn new(
        recorder: SampleRecorder<'a, E>,
        assets: &'a Assets,
        base: ImageId,
        slot: Slot,
    ) -> Self {
        let evaluation = recorder.evaluation;
        let takes_turns = match evaluation.plan.task.primary_workload() {
            Workload::Script(script) => script.takes_turns,
            _ => false,
        };
        Self {
            evaluation,
            recorder,
            assets,
            slot,
            client: None,
            base,
            built: HashMap::new(),
            failed_builds: HashMap::new(),
            last_launch: HashMap::new(),
            block: Block::default(),
            takes_turns,
        }
    }

    pub fn launcher(&self) -> Launcher<'_, E> {
        Launcher {
            executor: self.evaluation.executor,
            task: &self.evaluation.plan.task,
            slot: &self.slot,
            assets: self.assets,
            scratch: self.evaluation.scratch,
            tolerates_disturbance: self.evaluation.settings.allow_disturbed,
            seat: None,
        }
    }

    /// Launches an arm that has an image, and stores nothing.
    pub async fn launch_with(
        &self,
        launcher: Launcher<'_, E>,
        arm: &TreeId,
        phase: Phase,
        block: u32,
    ) -> Launched {
        let reference = match &self.client {
            Some(client) => client,
            None => &self.built[&self.evaluation.plan.parent],
        };
        let request = ArmLaunch {
            label: &self.recorder.label(arm),
            arm: &self.built[arm],
            reference,
            phase,
            block,
            inputs: &self.block.inputs,
            is_study: self.evaluation.study.is_some(),
        };
        launcher.launch(request).await
    }

    pub fn announce(&self, arm: &TreeId, phase: Phase, block: u32) {
        let arm = &self.recorder.label(arm);
        self.evaluation
            .listener
            .on(Event::LaunchStarted { arm, phase, block });
    }

    pub fn warn(&self, warning: &str) {
        self.evaluation.listener.on(Event::Warning(warning));
    }

    /// Stores a launch that started from `image`, and tells the user how it ended.
    pub async fn record(&mut self, arm: &TreeId, image: &ImageId, launch: &Launch) -> Result<()> {
        let store = self.evaluation.store;
        let id = store
            .add_launch(self.recorder.run, arm, image, launch)
            .await?;
        self.last_launch.insert(arm.clone(), id);

        let result = match &launch.failure {
            Some(failure) => Err(failure),
            None => Ok(primary_figure(launch, &self.evaluation.plan.task)),
        };
        self.evaluation.listener.on(Event::LaunchEnded {
            arm: &self.recorder.label(arm),
            phase: launch.phase,
            block: launch.block,
            seconds: launch.duration_s,
            result,
        });
        Ok(())
    }

    /// The guard against forged results works only if it has seen protected code print the
    /// parent's.
    fn warn_of_unwitnessed_results(&self, parents_launch: &Launch) {
        let Some(trace) = &parents_launch.trace else {
            return;
        };
        for workload in self.evaluation.plan.task.loaded_workloads() {
            if let Workload::Offline(benchmark) = workload
                && !trace.witnessed.contains(&benchmark.position)
            {
                self.warn(&format!(
                    "no protected Python was seen to print the result of `{}`, so a patch could \
                     print a false one; a `script` is timed from outside",
                    one_line(benchmark.name, 80)
                ));
            }
        }
    }
}

impl<E: Executor> LaunchBackend for RealBackend<'_, E> {
    async fn begin_block(&mut self, arms: &[TreeId], block: u32) -> Result<(), Stop> {
        if !self.evaluation.plan.task.has_script() {
            return Ok(());
        }
        self.make_inputs().await?;
        let is_timed = block > 0;
        if is_timed && self.takes_turns {
            self.take_turns(arms, block).await?;
        }
        Ok(())
    }

    async fn launch(&mut self, arm: &TreeId, phase: Phase, block: u32) -> Result<Observed, Stop> {
        if let Some(launch) = self.block.launched_together.remove(arm) {
            return Ok(observe(launch)?);
        }
        let runnable = self.runnable(arm).await?;
        self.announce(arm, phase, block);
        let Launched { launch, products } =
            self.launch_with(self.launcher(), arm, phase, block).await;
        if launch.failure.is_none() {
            self.block.answers.insert(arm.clone(), products.answers);
        }
        self.record(arm, &runnable.image, &launch).await?;

        if *arm == self.evaluation.plan.parent && self.evaluation.study.is_none() {
            self.warn_of_unwitnessed_results(&launch);
        }
        Ok(observe(launch)?)
    }

    async fn wrong_answers(
        &mut self,
        arms: &[TreeId],
        block: u32,
    ) -> Result<BTreeMap<TreeId, String>, Stop> {
        if !self.evaluation.plan.task.has_script() {
            return Ok(BTreeMap::new());
        }
        self.judge_answers(arms, block).await
    }

    async fn back_off(&mut self, failure: &Failure, attempt: u32) {
        let wait = retry::wait_after(attempt);
        let warn = retry::warn(self.evaluation.listener);
        warn(failure, wait);
        tokio::time::sleep(wait).await;
    }

    async fn reject(&mut self, arm: &TreeId, failure: &Failure) -> Result<()> {
        let label = self.recorder.label(arm);
        tracing::info!("{label}: its launch is rejected: {}", failure.error);
        let launch = self.last_launch[arm];
        self.evaluation.store.fail_launch(launch, failure).await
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
