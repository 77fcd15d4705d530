//! An order's sittings: each is built for first, and only then takes the slot.

use std::collections::{BTreeMap, BTreeSet};

use super::forecast::{guessed_launch_s, without_result, worst_case_launches};
use super::status::{Entry, Stage};
use super::{Shared, TaskOutcome, TaskRequest};
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Folder;
use crate::host::executor::Executor;
use crate::host::slot::{Hardware, Requirements, Slot, SlotLease};
use crate::input::samples::Sample;
use crate::input::task::Task;
use crate::run::design::Design;
use crate::run::evaluate::{Evaluation, Fate, Plan, PlannedSample, measure_side_by_side};
use crate::storage::{Store, StudyPlace};
use crate::trees::git::{self, Network};

pub(super) struct Sittings<'a, 'p, E> {
    pub shared: &'a Shared<'a>,
    pub entry: &'a Entry<'a>,
    pub executor: &'a E,
    pub store: &'a Store,
    pub need: &'a Requirements,
    pub place: &'a mut SlotLease<'p>,
}

impl<'a, E: Executor> Sittings<'a, '_, E> {
    /// One sitting, unless the budget or a batch size allows only some of each agent's samples at a time.
    pub async fn of_samples(&mut self, order: &TaskRequest) -> Result<TaskOutcome> {
        let (Shared { sweep, budget, .. }, need) = (self.shared, self.need);
        if budget.is_closed() {
            return Ok(TaskOutcome {
                unaffordable: without_result(order, sweep.terms, self.store).await?.len(),
                ..TaskOutcome::default()
            });
        }
        let plan = &self.plan(order.task.clone(), order.samples.clone()).await?;
        let evaluation = self.evaluation(plan, &need.hardware, None);
        let prerequisites = evaluation.provide(sweep.home).await;
        let mut ranks = by_rank(plan, evaluation.unfinished(&prerequisites).await?);
        let mut conclusion = None;
        while !ranks.is_empty() {
            let launch_s = self.store.launch_seconds(&plan.task).await?;
            self.entry.expect(launch_s);
            let cost = |count: usize| {
                let arms = ranks[..count]
                    .iter()
                    .flatten()
                    .filter(|planned| planned.fate == Fate::Measure)
                    .count();
                let launches = worst_case_launches(arms, sweep.terms.settings.max_launches);
                launches * launch_s.unwrap_or(guessed_launch_s(&plan.task)) * need.slots() as f64
            };
            let most = sweep
                .terms
                .batch
                .map_or(ranks.len(), |batch| ranks.len().min(batch.get()));
            let Some(mut reservation) = budget.reserve(most, launch_s.is_some(), cost).await else {
                break;
            };
            let samples = ranks.drain(..reservation.ranks).flatten().collect();
            reservation.meter(self.place.positions().len());
            if let Some(ready) = evaluation
                .prepare(&prerequisites, samples, self.place.workshop())
                .await?
            {
                let slot = self.take_slot().await;
                reservation.meter(self.place.positions().len());
                let found = conclusion.insert(ready.measure(slot).await?);
                if let Some(failure) = found.parent_failure.as_ref().filter(|_| !ranks.is_empty()) {
                    return Err(Error::Incomplete(failure.within("the parent fails").error));
                }
            }
        }
        Ok(TaskOutcome {
            conclusion,
            unaffordable: ranks.concat().len(),
            failed_arm: None,
        })
    }

    pub async fn of_study(&mut self, design: &Design) -> Result<TaskOutcome> {
        let (mut planned, sitting) = (Vec::new(), format!("{:016x}", rand::random::<u64>()));
        for arm in &design.arms {
            let mut hardware = self.need.hardware.clone();
            hardware.gpus.truncate(arm.task.gpus);
            planned.push((
                arm,
                self.plan(arm.task.clone(), Vec::new()).await?,
                hardware,
            ));
        }
        let mut evaluations = Vec::new();
        for (arm, plan, hardware) in &planned {
            let Design {
                id,
                launches,
                limits,
                ..
            } = design;
            let place = StudyPlace {
                study: id.clone(),
                sitting: sitting.clone(),
                arm: arm.name.clone(),
                launches: *launches,
                limits: limits.clone(),
            };
            let evaluation = self.evaluation(plan, hardware, Some(place));
            evaluations.push((
                evaluation.provide(self.shared.sweep.home).await,
                evaluation,
                arm.is_own_client,
            ));
        }
        let mut arms = Vec::new();
        for (prerequisites, evaluation, is_own_client) in &evaluations {
            let ready = evaluation
                .prepare(prerequisites, Vec::new(), self.place.workshop())
                .await?;
            arms.push((
                ready.expect("with no samples there is always something to launch"),
                *is_own_client,
            ));
        }
        let failures = measure_side_by_side(arms, &self.take_slot().await, design.launches).await?;
        let failed_arm = design
            .arms
            .iter()
            .zip(failures)
            .find_map(|(arm, failure)| Some(failure?.within(&arm.name)));
        Ok(TaskOutcome {
            failed_arm,
            ..TaskOutcome::default()
        })
    }

    fn evaluation<'e>(
        &self,
        plan: &'e Plan,
        hardware: &'e Hardware,
        study: Option<StudyPlace>,
    ) -> Evaluation<'e, E>
    where
        'a: 'e,
    {
        let (settings, scratch) = (
            &self.shared.sweep.terms.settings,
            self.shared.owner.folder(),
        );
        Evaluation {
            plan,
            executor: self.executor,
            store: self.store,
            hardware,
            settings,
            listener: self.entry,
            scratch,
            study,
        }
    }

    async fn take_slot(&mut self) -> Slot {
        self.entry.enter(Stage::Ready, self.place.positions());
        let slot = self.place.slot().await;
        self.entry.enter(Stage::Measuring, self.place.positions());
        let spare = &self.shared.layout.spare;
        let _ = if spare.0.is_empty() {
            &slot.cores
        } else {
            spare
        }
        .confine(None);
        slot
    }

    /// On another thread, since a fetch takes minutes and cannot be interrupted.
    async fn plan(&self, task: Task, samples: Vec<Sample>) -> Result<Plan> {
        let home = self.shared.sweep.home.clone();
        if git::is_remote(&task.repo)
            && !git::is_at_hand(
                &home.path_of(Folder::Repos),
                &task.repo,
                &[&task.parent_commit, &task.human_commit],
            )
        {
            self.entry
                .on(Event::Preparing(&format!("mirroring {}", task.repo)));
        }
        let planning = tokio::task::spawn_blocking(move || {
            let mut plan = Plan::new(task, &home, Network::Allowed)?;
            plan.add_samples(samples).map(|()| plan)
        });
        planning
            .await
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

/// Every agent's first sample, then every agent's second, and so on, less those that are finished. A plan with no
/// samples has one empty rank: the sitting of its references.
fn by_rank<'p>(plan: &'p Plan, unfinished: Vec<&'p PlannedSample>) -> Vec<Vec<&'p PlannedSample>> {
    let unfinished: BTreeSet<_> = unfinished.into_iter().map(std::ptr::from_ref).collect();
    let mut ranks = BTreeMap::<usize, Vec<_>>::new();
    for of_one_agent in plan
        .samples
        .chunk_by(|a, b| a.sample.agent == b.sample.agent)
    {
        let open = of_one_agent
            .iter()
            .enumerate()
            .filter(|(_, planned)| unfinished.contains(&std::ptr::from_ref(*planned)));
        open.for_each(|(rank, planned)| ranks.entry(rank).or_default().push(planned));
    }
    if plan.samples.is_empty() {
        vec![Vec::new()]
    } else {
        ranks.into_values().collect()
    }
}
