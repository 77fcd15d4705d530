//! Carries out the scheduler's decisions with a real executor and the store.

use std::collections::HashMap;

use super::{Evaluation, Fate, PlannedSample};
use crate::digest;
use crate::error::Result;
use crate::event::Event;
use crate::executor::protocol::Ending;
use crate::executor::{Executor, ExecutorKind, ImageId};
use crate::git::TreeId;
use crate::launch::{Launcher, Runnable};
use crate::observation::{Launch, Phase, Role};
use crate::outcome::{Failure, Flag, Status};
use crate::patch::Base;
use crate::python;
use crate::reach::Targets;
use crate::schedule::{Lab, Observed};
use crate::store::{LaunchId, NewSample, RunId};
use crate::verdict::{Answer, Round};

/// Keeps the record of one run's samples.
pub struct Books<'a> {
    pub evaluation: &'a Evaluation<'a>,
    pub run: RunId,
    pub executor: ExecutorKind,
    pub samples: Vec<&'a PlannedSample>,
}

impl Books<'_> {
    /// Stores the samples that need no launch. Returns the distinct trees of the others.
    pub async fn settle_without_launch(&self) -> Result<Vec<TreeId>> {
        let mut arms = Vec::new();
        for planned in &self.samples {
            match (&planned.fate, &planned.tree) {
                (Fate::Settled(status, failure), _) => self.record(planned, *status, Some(failure)).await?,
                (Fate::Measure, Some(tree)) if !arms.contains(tree) => arms.push(tree.clone()),
                (Fate::Measure, _) => {}
            }
        }
        Ok(arms)
    }

    pub async fn settle(&self, arm: &TreeId, status: Status, failure: Option<&Failure>) -> Result<()> {
        for planned in self.samples_of(arm) {
            self.record(planned, status, failure).await?;
        }
        Ok(())
    }

    async fn record(&self, planned: &PlannedSample, status: Status, failure: Option<&Failure>) -> Result<()> {
        let Evaluation { plan, store, listener, is_demo, .. } = self.evaluation;
        let measured = status == Status::Success;
        let mut flags = planned.flags.clone();
        let of_the_run = [
            (Flag::ImportUnverified, measured && plan.task.engine_module.is_none()),
            (Flag::NotIsolated, measured && self.executor == ExecutorKind::Process),
            (Flag::Demo, *is_demo),
        ];
        flags.extend(of_the_run.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)));
        let PlannedSample { sample, tree, repairs, .. } = planned;
        store
            .add_sample(self.run, &NewSample { sample, tree: tree.as_ref(), repairs, flags: &flags, status, failure })
            .await?;
        listener.on(Event::Settled { sample: &sample.label(), status, failure });
        Ok(())
    }

    fn samples_of(&self, arm: &TreeId) -> impl Iterator<Item = &PlannedSample> {
        self.samples.iter().copied().filter(move |planned| planned.tree.as_ref() == Some(arm))
    }

    fn label(&self, arm: &TreeId) -> String {
        match self.samples_of(arm).next() {
            _ if *arm == self.evaluation.plan.parent => "parent".into(),
            Some(planned) if *arm != self.evaluation.plan.human => planned.sample.label(),
            _ => "human".into(),
        }
    }
}

pub struct RealLab<'a, E> {
    books: Books<'a>,
    launcher: Launcher<'a, E>,
    base: ImageId,
    runnable: HashMap<TreeId, Runnable>,
    last_launch: HashMap<TreeId, LaunchId>,
}

impl<'a, E: Executor> RealLab<'a, E> {
    pub fn new(books: Books<'a>, launcher: Launcher<'a, E>, base: ImageId) -> Self {
        Self { books, launcher, base, runnable: HashMap::new(), last_launch: HashMap::new() }
    }

    /// The parent's image is the base, built. Any other arm's is the parent's with its changes, so that a build has
    /// only those to compile.
    async fn image(&mut self, arm: &TreeId) -> Result<Result<ImageId, Failure>> {
        let plan = self.books.evaluation.plan;
        let from = self.runnable.get(&plan.parent).map_or(&self.base, |parent| &parent.image).clone();
        let changes = plan.changes(arm)?;
        let needs_build = *arm == plan.parent || plan.needs_build(arm)?;
        let build = plan.task.build.as_ref().filter(|_| needs_build);
        let key = digest::key(&(&from, arm, build.map(|build| (&build.command, &plan.task.env))));
        if let Some(image) = self.launcher.executor.find_image(&key).await {
            return Ok(Ok(image));
        }
        self.announce(arm, Phase::Build, 0);
        let (launch, image) = self.launcher.build(&from, &changes, build, &key).await;
        self.record(arm, &from, &launch).await?;
        Ok(image.ok_or_else(|| launch.failure.expect("a build without an image has failed")))
    }

    fn runnable_from(&self, arm: &TreeId, image: ImageId) -> Result<Runnable> {
        let plan = self.books.evaluation.plan;
        let parent = plan.repo.snapshot(&plan.parent)?;
        let has_hook = parent.file("sitecustomize.py".as_ref()).is_some();
        let mut targets = Targets::new(&parent, &plan.changes(arm)?);
        let benchmark = parent.paths()?.into_iter().filter(|path| python::is_source(path) && plan.task.protects(path));
        targets.benchmark = benchmark.filter_map(|path| path.into_os_string().into_string().ok()).collect();
        Ok(Runnable { image, caches: None, targets, has_hook })
    }

    fn announce(&self, arm: &TreeId, phase: Phase, block: u32) {
        self.books.evaluation.listener.on(Event::LaunchStarted { arm: &self.books.label(arm), phase, block });
    }

    async fn record(&mut self, arm: &TreeId, image: &ImageId, launch: &Launch) -> Result<()> {
        let Evaluation { plan, store, listener, .. } = self.books.evaluation;
        self.last_launch.insert(arm.clone(), store.add_launch(self.books.run, arm, image, launch).await?);
        let metric = plan.task.primary().metric();
        let primary = launch.steps.iter().filter_map(|step| step.round.as_ref()).find(|(workload, _)| *workload == 0);
        let figure = primary.and_then(|(_, reading)| Some((metric, *reading.metrics.get(&metric)?)));
        listener.on(Event::LaunchEnded {
            arm: &self.books.label(arm),
            phase: launch.phase,
            block: launch.block,
            seconds: launch.duration_s,
            result: launch.failure.as_ref().map_or(Ok(figure), Err),
        });
        Ok(())
    }
}

impl<E: Executor> Lab for RealLab<'_, E> {
    async fn launch(&mut self, arm: &TreeId, phase: Phase, block: u32) -> Result<Result<Observed, Failure>> {
        if !self.runnable.contains_key(arm) {
            match self.image(arm).await? {
                Ok(image) => self.runnable.insert(arm.clone(), self.runnable_from(arm, image)?),
                Err(failure) => return Ok(Err(failure)),
            };
        }
        self.announce(arm, phase, block);
        let (ours, parents) = (&self.runnable[arm], &self.runnable[&self.books.evaluation.plan.parent]);
        let (launch, caches) = self.launcher.launch(ours, parents, phase, block).await;
        let image = ours.image.clone();
        self.record(arm, &image, &launch).await?;
        if let Some(runnable) = self.runnable.get_mut(arm).filter(|_| caches.is_some()) {
            runnable.caches = caches;
        }
        Ok(observe(launch))
    }

    async fn reject(&mut self, arm: &TreeId, failure: &Failure) -> Result<()> {
        self.books.evaluation.store.fail_launch(self.last_launch[arm], failure).await
    }

    async fn settle(&mut self, arm: &TreeId, status: Status, failure: Option<&Failure>) -> Result<()> {
        self.books.settle(arm, status, failure).await
    }
}

fn observe(mut launch: Launch) -> Result<Observed, Failure> {
    launch.failure.map_or(Ok(()), Err)?;
    launch.steps.sort_by_key(|step| step.round.as_ref().map(|(workload, _)| *workload));
    let mut observed = Observed { trace: launch.trace, ..Observed::default() };
    for step in launch.steps {
        if let Some((_, reading)) = step.round {
            observed.rounds.push(Round { reading, wall_s: step.finished.elapsed.as_secs_f64() });
        } else if step.role == Role::Check {
            let exited_well = step.finished.ending == Ending::Exited(0);
            observed.answer = Some(Answer { exited_well, output: step.finished.answer.bytes });
        }
    }
    Ok(observed)
}
