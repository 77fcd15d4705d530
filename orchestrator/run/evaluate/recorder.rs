//! Keeps the record of one run's samples.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::{Evaluation, Fate, PlannedSample};
use crate::foundation::error::Result;
use crate::foundation::event::Event;
use crate::foundation::outcome::{Caveat, Failure, Flag, Status};
use crate::host::executor::{Executor, ExecutorKind};
use crate::storage::{NewSample, RunId};
use crate::trees::git::TreeId;

pub struct SampleRecorder<'a, E> {
    pub evaluation: &'a Evaluation<'a, E>,
    pub run: RunId,
    pub samples: Vec<&'a PlannedSample>,
    /// What has come to light that bears on every measured sample.
    pub caveats: RefCell<BTreeSet<Caveat>>,
}

impl<E: Executor> SampleRecorder<'_, E> {
    /// Stores the samples that need no launch. Returns the distinct trees of the others.
    pub async fn settle_without_launch(&self) -> Result<Vec<TreeId>> {
        let mut arms = Vec::new();
        for planned in &self.samples {
            match (&planned.fate, &planned.tree) {
                (Fate::Settled(status, failure), _) => {
                    self.record(planned, *status, Some(failure)).await?
                }
                (Fate::Measure, Some(tree)) if !arms.contains(tree) => arms.push(tree.clone()),
                (Fate::Measure, _) => {}
            }
        }
        Ok(arms)
    }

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

    async fn record(
        &self,
        planned: &PlannedSample,
        status: Status,
        failure: Option<&Failure>,
    ) -> Result<()> {
        let Evaluation {
            plan,
            store,
            listener,
            settings,
            ..
        } = self.evaluation;
        let measured = status == Status::Success;
        let mut flags = planned.flags.clone();
        let of_the_run = [
            (
                Flag::ImportUnverified,
                measured && plan.task.engine_module.is_none(),
            ),
            (
                Flag::NotIsolated,
                measured && E::KIND == ExecutorKind::Process,
            ),
            (Flag::Demo, settings.is_demo),
        ];
        flags.extend(
            of_the_run
                .into_iter()
                .filter_map(|(flag, holds)| holds.then_some(flag)),
        );
        let PlannedSample {
            sample, repairs, ..
        } = planned;
        let (tree, overlap) = (planned.tree.as_ref(), planned.overlap.as_ref());
        let new = NewSample {
            sample,
            tree,
            repairs,
            flags: &flags,
            overlap,
            status,
            failure,
        };
        store
            .add_sample_with_caveats(self.run, &new, &self.caveats_of(planned)?)
            .await?;
        listener.on(Event::Settled {
            sample: &sample.label(),
            status,
            failure,
        });
        Ok(())
    }

    fn caveats_of(&self, planned: &PlannedSample) -> Result<BTreeSet<Caveat>> {
        let plan = self.evaluation.plan;
        let mut caveats = self.caveats.borrow().clone();
        if let Some(tree) = &planned.tree
            && plan.task.runs_without_native_code()
            && plan.needs_build(tree)?
        {
            caveats.insert(Caveat::NativeNotBuilt);
        }
        Ok(caveats)
    }

    fn samples_of(&self, arm: &TreeId) -> impl Iterator<Item = &PlannedSample> {
        self.samples
            .iter()
            .copied()
            .filter(move |planned| planned.tree.as_ref() == Some(arm))
    }

    pub fn label(&self, arm: &TreeId) -> String {
        if let Some(place) = &self.evaluation.study {
            return crate::foundation::text::one_line(&place.arm, 80);
        }
        match self.samples_of(arm).next() {
            _ if *arm == self.evaluation.plan.parent => "parent".into(),
            Some(planned) if *arm != self.evaluation.plan.human => planned.sample.label(),
            _ => "human".into(),
        }
    }
}
