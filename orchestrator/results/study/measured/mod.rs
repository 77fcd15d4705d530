//! Makes studies from the store's own launches.
//!
//! Each study is shown by its last sitting, and so is each task with a matrix or a probe. This file
//! picks the runs, arms and launches. [`round`] reads one round, and [`setting`] describes one arm.

mod round;
mod setting;

use std::collections::BTreeMap;

use self::round::MeasuredRound;
use super::{Goals, Study, probe};
use crate::analysis::parse::Limits;
use crate::foundation::error::Result;
use crate::foundation::outcome::Cause;
use crate::foundation::phase::Phase;
use crate::input::samples::Agent;
use crate::input::task::Workload;
use crate::input::task::WorkloadEntry;
use crate::storage::{Store, StoredLaunch, StoredRound, StoredRun};
use crate::trees::git::TreeId;

/// One arm of one run.
struct Arm<'r> {
    run: &'r StoredRun,
    tree: TreeId,
    name: String,
}

/// The studies, in the order of their ids.
pub async fn load(store: &Store, goals: &Goals) -> Result<Vec<Study>> {
    let mut studies = Vec::new();
    for (id, runs) in last_sittings(store.study_runs().await?) {
        let mut study = Study {
            id,
            ..Study::default()
        };
        for run in &runs {
            let limits = limits(run, goals);
            for arm in arms(store, run).await? {
                study.add_arm(store, &arm, &limits).await?;
            }
        }
        studies.push(study);
    }
    Ok(studies)
}

/// The runs of the last sitting of each study or task, by its id. A study's sitting has a run for
/// each arm, and a task's sitting is one run.
fn last_sittings(oldest_first: Vec<StoredRun>) -> BTreeMap<String, Vec<StoredRun>> {
    let mut sittings = BTreeMap::<String, Vec<StoredRun>>::new();
    for run in oldest_first {
        let id = match &run.study {
            Some(place) => &place.study,
            None => &run.task.id,
        };
        let runs = sittings.entry(id.clone()).or_default();
        runs.retain(|earlier| are_in_one_sitting(earlier, &run));
        runs.push(run);
    }
    sittings
}

fn are_in_one_sitting(a: &StoredRun, b: &StoredRun) -> bool {
    match (&a.study, &b.study) {
        (Some(a), Some(b)) => a.sitting == b.sitting,
        _ => false,
    }
}

/// The limits for goodput: those on the command line, or else the study's, or else the defaults.
fn limits(run: &StoredRun, goals: &Goals) -> Limits {
    let mut limits = match &run.study {
        Some(place) => place.limits.clone(),
        None => Limits::default(),
    };
    if !goals.ttft_s.is_empty() {
        limits.ttft_s = goals.ttft_s.clone();
    }
    if let Some(tpot_ms) = goals.tpot_ms {
        limits.tpot_ms = tpot_ms;
    }
    limits
}

/// A study's run has one arm, which is stored as its parent. A task's run has the parent, the human
/// and the successful samples.
async fn arms<'r>(store: &Store, run: &'r StoredRun) -> Result<Vec<Arm<'r>>> {
    if let Some(place) = &run.study {
        return Ok(vec![Arm::new(run, &run.parent_tree, &place.arm)]);
    }

    let mut arms = vec![
        Arm::new(run, &run.parent_tree, "parent"),
        Arm::new(run, &run.human_tree, "human"),
    ];
    for (tree, agent_name, model_name, index) in store.arm_names(run.id).await? {
        let agent = Agent {
            agent_name,
            model_name,
        };
        arms.push(Arm::new(run, &tree, &agent.sample_label(index)));
    }
    Ok(arms)
}

impl<'r> Arm<'r> {
    fn new(run: &'r StoredRun, tree: &TreeId, name: &str) -> Self {
        Self {
            run,
            tree: tree.clone(),
            name: name.into(),
        }
    }

    /// Says so, if fewer of a workload's rounds were run than were planned.
    fn missing_rounds(
        &self,
        workload: &WorkloadEntry,
        rounds_run: u32,
        launches: &[StoredLaunch],
    ) -> Option<String> {
        // A task has no fixed number of launches, so for it only those that were begun count.
        let planned_launches = match &self.run.study {
            Some(place) => place.launches,
            None => timed_launches(launches).len() as u32,
        };
        let planned = planned_launches * workload.rounds;
        if rounds_run >= planned {
            return None;
        }

        let case = match &workload.case {
            Some(case) => &case.name,
            None => &workload.name,
        };
        let missing = planned - rounds_run;
        let mut sentence = format!(
            "{} {case}: {missing} of {planned} rounds were not run",
            self.name
        );
        if let Some(error) = launches.last().and_then(|launch| launch.error.as_ref()) {
            sentence += &format!(" ({error})");
        }
        Some(sentence)
    }
}

/// The timed launch of each block. Of a launch that was tried again, this is the last try.
fn timed_launches(oldest_first: &[StoredLaunch]) -> Vec<&StoredLaunch> {
    let mut by_block = BTreeMap::new();
    for launch in oldest_first {
        if launch.phase == Phase::Timed {
            by_block.insert(launch.block, launch);
        }
    }
    by_block.into_values().collect()
}

impl Study {
    async fn add_arm(&mut self, store: &Store, arm: &Arm<'_>, limits: &Limits) -> Result<()> {
        let workloads = &arm.run.task.workloads;
        let launches = store.launches(arm.run.id, &arm.tree).await?;

        let mut rounds_run = vec![0; workloads.len()];
        for launch in timed_launches(&launches) {
            if launch.cause == Some(Cause::Disturbed) {
                continue;
            }
            for stored in store.rounds(launch.id).await? {
                if self.add_round(arm, launch, &stored, limits) {
                    rounds_run[stored.workload as usize] += 1;
                }
            }
        }

        for (workload, rounds_run) in workloads.iter().zip(rounds_run) {
            let missing = arm.missing_rounds(workload, rounds_run, &launches);
            self.missing.extend(missing);
        }
        self.arms.push(setting::describe(&arm.name, arm.run));
        Ok(())
    }

    /// Returns false, and adds nothing, if nothing can be read from the round's output.
    fn add_round(
        &mut self,
        arm: &Arm,
        launch: &StoredLaunch,
        stored: &StoredRound,
        limits: &Limits,
    ) -> bool {
        let position = stored.workload as usize;
        if let Workload::Probe(_) = arm.run.task.workload(position) {
            let records = String::from_utf8_lossy(&stored.answer);
            let Ok(probes) = probe::read(&records, Some(&arm.name)) else {
                return false;
            };
            self.probes.extend(probes);
            return true;
        }

        let workload = &arm.run.task.workloads[position];
        let Some(mut measured) = MeasuredRound::read(&arm.name, workload, stored, limits) else {
            return false;
        };
        measured.add_gpu_figures(stored.power_w, &launch.telemetry);
        self.rounds.push(measured.round);
        self.failed_requests.extend(measured.failed_requests);
        true
    }
}
