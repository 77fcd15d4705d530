//! Stores the outcome of each sample of one run, with its flags.

use std::collections::BTreeSet;

use super::{Evaluation, Fate, PlannedSample};
use crate::foundation::error::Result;
use crate::foundation::event::Event;
use crate::foundation::outcome::{Caveat, Failure, Flag, Status};
use crate::foundation::text::one_line;
use crate::host::executor::Executor;
use crate::storage::{NewSample, RunId};
use crate::trees::git::TreeId;

pub struct SampleRecorder<'a, E> {
    pub evaluation: &'a Evaluation<'a, E>,
    pub run: RunId,
    samples: Vec<&'a PlannedSample>,
}

impl<'a, E: Executor> SampleRecorder<'a, E> {
    pub fn new(
        evaluation: &'a Evaluation<'a, E>,
        run: RunId,
        samples: Vec<&'a PlannedSample>,
    ) -> Self {
        Self {
            evaluation,
            run,
            samples,
        }
    }

    /// Stores the samples that need no launch. Returns the distinct trees of the others.
    pub async fn settle_without_launch(&self) -> Result<Vec<TreeId>> {
        let mut arms = Vec::new();
        for planned in &self.samples {
            if let Fate::Settled(status, failure) = &planned.fate {
                self.record(planned, *status, Some(failure)).await?;
            } else if let Some(tree) = &planned.tree
                && !arms.contains(tree)
            {
                arms.push(tree.clone());
            }
        }
        Ok(arms)
    }

    /// Fails the arms that need a build. Returns the others.
    pub async fn settle_native_arms(
        &self,
        arms: Vec<TreeId>,
        failure: &Failure,
    ) -> Result<Vec<TreeId>> {
        let mut others = Vec::new();
        for arm in arms {
            if self.evaluation.plan.needs_build(&arm)? {
                self.settle(&arm, Status::BenchmarkFailed, Some(failure))
                    .await?;
            } else {
                others.push(arm);
            }
        }
        Ok(others)
    }

    /// Stores the outcome of every sample that has this tree.
    pub async fn settle(
        &self,
        arm: &TreeId,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()> {
        for planned in self.samples_of(arm) {
            self.record(planned, status, failure).await?;
        }
        Ok(())
    }

    /// What the user knows an arm by.
    pub fn label(&self, arm: &TreeId) -> String {
        if let Some(place) = &self.evaluation.study {
            return one_line(&place.arm, 80);
        }
        let plan = self.evaluation.plan;
        if *arm == plan.parent {
            return "parent".into();
        }
        match self.samples_of(arm).next() {
            Some(planned) if *arm != plan.human => planned.sample.label(),
            _ => "human".into(),
        }
    }

    async fn record(
        &self,
        planned: &PlannedSample,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()> {
        let sample = NewSample {
            sample: &planned.sample,
            tree: planned.tree.as_ref(),
            repairs: &planned.repairs,
            flags: &self.flags_of(planned, status),
            overlap: planned.overlap.as_ref(),
            status,
            failure,
        };
        let caveats = self.caveats_of(planned)?;
        let store = self.evaluation.store;
        store
            .add_sample_with_caveats(self.run, &sample, &caveats)
            .await?;

        self.evaluation.listener.on(Event::Settled {
            sample: &planned.sample.label(),
            status,
            failure,
        });
        Ok(())
    }

    fn flags_of(&self, planned: &PlannedSample, status: Status) -> BTreeSet<Flag> {
        let mut flags = planned.flags.clone();
        let was_measured = status == Status::Success;
        if was_measured && self.evaluation.plan.task.engine_module.is_none() {
            flags.insert(Flag::ImportUnverified);
        }
        if was_measured && !E::KIND.uses_images() {
            flags.insert(Flag::NotIsolated);
        }
        if self.evaluation.settings.is_demo {
            flags.insert(Flag::Demo);
        }
        flags
    }

    fn caveats_of(&self, planned: &PlannedSample) -> Result<BTreeSet<Caveat>> {
        let plan = self.evaluation.plan;
        let mut caveats = BTreeSet::new();
        if let Some(tree) = &planned.tree
            && plan.refers_to_harness(tree)?
        {
            caveats.insert(Caveat::RefersToHarness);
        }
        if let Some(tree) = &planned.tree
            && planned.fate == Fate::Measure
            && plan.leaves_files_unbuilt(tree)?
        {
            caveats.insert(Caveat::NativeNotBuilt);
        }
        if planned.fate == Fate::Measure {
            if !self.evaluation.executor.keeps_to_its_cores() {
                caveats.insert(Caveat::NotPinned);
            }
            if plan.task.server.is_some() && self.evaluation.hardware.cores < 2 {
                caveats.insert(Caveat::SharedCore);
            }
        }
        Ok(caveats)
    }

    fn samples_of(&self, arm: &TreeId) -> impl Iterator<Item = &PlannedSample> {
        let samples = self.samples.iter().copied();
        samples.filter(move |planned| planned.tree.as_ref() == Some(arm))
    }
}
