//! One agent's scores: pass@k, and the scores that other benchmarks define.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{ByK, Counts, Scoring, is_zero, workload_names};
use crate::analysis::verdict::{Quadrant, Rule, VsHuman};
use crate::foundation::outcome::Flag;
use crate::input::samples::Agent;
use crate::results::report::Row;
use crate::results::report::groups::{TaskKey, count, group_by_task, with_verdict};
use crate::results::report::scores::{self, Tally, mean};
use crate::trees::overlap::Overlap;

#[derive(Debug, Serialize, Deserialize)]
pub struct AgentSummary {
    #[serde(flatten)]
    pub agent: Agent,
    /// The names of the workloads that its scores rest on.
    #[serde(default)]
    pub workloads: BTreeSet<String>,
    #[serde(default)]
    pub focused: bool,
    pub pass_at: ByK<f64>,
    /// The 95% intervals, from resampling the tasks.
    pub pass_at_interval: ByK<(f64, f64)>,
    /// On the tasks that can judge.
    pub pass_at_judgeable: ByK<f64>,
    /// On the tasks that every agent has a verdict on.
    pub pass_at_common: ByK<f64>,
    /// With the empty patches left out.
    pub pass_at_without_empty: ByK<f64>,
    /// The tasks that have fewer than k samples with a verdict.
    pub left_out: ByK<Vec<String>>,
    pub tasks: usize,
    /// The samples that count as not passed because evalk cannot build them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub needs_rebuild: usize,
    #[serde(flatten)]
    pub counts: Counts,
    /// The share of empty patches among the samples with a verdict.
    pub empty_share: Option<f64>,
    /// ISO-Bench: the share of samples that beat the human or are within 5%.
    pub hard_success_rate: Option<f64>,
    /// GSO: pass@k by point estimates alone.
    pub opt_at: ByK<f64>,
    /// SWE-fficiency: the harmonic mean of the sample's speedup divided by the human's.
    pub speedup_ratio: Option<f64>,
    /// The means over the patches that applied and changed something.
    #[serde(flatten)]
    pub overlap: Overlap,
    /// The number of model-labelled samples in each of ISO-Bench's quadrants.
    pub quadrants: BTreeMap<Quadrant, usize>,
    /// The models that labelled them.
    pub labelled_by: BTreeSet<String>,
}

impl AgentSummary {
    /// The rows are one agent's, and either all or none of them are focused. There is at least one.
    pub(super) fn new(rows: &[&Row], scoring: &Scoring) -> Self {
        let ks = &scoring.ks;
        let by_task = group_by_task(rows.iter().copied());
        let passes = tally_by_task(with_verdict(rows), Row::passes);
        let optimisations = tally_by_task(with_verdict(rows), |row| optimises(row, scoring.rule));
        let labellers = rows.iter().filter_map(|row| row.labelled_by.clone());

        Self {
            agent: rows[0].agent.clone(),
            workloads: workload_names(rows),
            focused: rows[0].is_focused(),
            pass_at: scores::pass_at(&passes, ks),
            pass_at_interval: intervals(&passes, ks),
            pass_at_judgeable: pass_at_on_tasks(rows, &scoring.tasks_that_can_judge, ks),
            pass_at_common: pass_at_on_tasks(rows, &scoring.common_tasks, ks),
            pass_at_without_empty: pass_at_without_empty(rows, ks),
            left_out: tasks_with_too_few_samples(&by_task, ks),
            tasks: by_task.len(),
            needs_rebuild: count(rows, Row::is_unbuildable),
            counts: Counts::new(rows),
            empty_share: share(rows, Row::is_empty_patch),
            hard_success_rate: share(rows, |row| row.vs_human.is_some_and(VsHuman::keeps_up)),
            opt_at: scores::pass_at(&optimisations, ks),
            speedup_ratio: speedup_ratio(rows),
            overlap: mean_overlap(rows),
            quadrants: count_quadrants(rows),
            labelled_by: labellers.collect(),
        }
    }

    /// Its name in a table.
    pub fn label(&self) -> String {
        if self.focused {
            format!("{} (focused)", self.agent)
        } else {
            self.agent.to_string()
        }
    }

    /// pass@1 on the common tasks. An agent that has none ranks below a score of 0.
    pub(super) fn ranking_score(&self) -> f64 {
        self.pass_at_common.get(&1).copied().unwrap_or(-1.0)
    }
}

fn tally_by_task<'r>(
    rows: impl Iterator<Item = &'r Row>,
    passes: impl Fn(&Row) -> bool,
) -> Vec<Tally> {
    let mut tallies = Vec::new();
    for rows in group_by_task(rows).values() {
        tallies.push(Tally {
            samples: rows.len(),
            passed: count(rows, &passes),
        });
    }
    tallies
}

fn intervals(tasks: &[Tally], ks: &[usize]) -> ByK<(f64, f64)> {
    let mut intervals = ByK::new();
    for &k in ks {
        if let Some(interval) = scores::interval(tasks, k) {
            intervals.insert(k, interval);
        }
    }
    intervals
}

fn pass_at_on_tasks(rows: &[&Row], tasks: &BTreeSet<TaskKey>, ks: &[usize]) -> ByK<f64> {
    let on_tasks = with_verdict(rows).filter(|row| tasks.contains(&TaskKey::of(row)));
    scores::pass_at(&tally_by_task(on_tasks, Row::passes), ks)
}

fn pass_at_without_empty(rows: &[&Row], ks: &[usize]) -> ByK<f64> {
    let not_empty = with_verdict(rows).filter(|row| !row.is_empty_patch());
    scores::pass_at(&tally_by_task(not_empty, Row::passes), ks)
}

/// For each k, the ids of the tasks that pass@k leaves out.
///
/// A task whose rows were all imported without references is not listed. It has no verdicts at all,
/// and the report has a note of its own for that.
fn tasks_with_too_few_samples(
    by_task: &BTreeMap<TaskKey, Vec<&Row>>,
    ks: &[usize],
) -> ByK<Vec<String>> {
    let mut left_out = ByK::<Vec<String>>::new();
    for (task, rows) in by_task {
        if rows.iter().all(|row| row.has_flag(Flag::Imported)) {
            continue;
        }
        let samples = with_verdict(rows).count();
        for &k in ks {
            if samples < k {
                left_out.entry(k).or_default().push(task.task_id.into());
            }
        }
    }
    left_out
}

/// Among the rows with a verdict, the share for which something holds.
fn share(rows: &[&Row], holds: impl Fn(&Row) -> bool) -> Option<f64> {
    mean(with_verdict(rows).map(|row| f64::from(holds(row))))
}

/// GSO's criterion for Opt@k. Unlike the verdict, it takes no account of noise.
fn optimises(row: &Row, rule: Rule) -> bool {
    let is_faster = row.speedup.is_some_and(|speedup| speedup > 1.0);
    let reaches_human = row
        .speedup_over_human
        .is_some_and(|share| share >= rule.human_share);
    row.is_correct() && is_faster && reaches_human
}

/// SWE-fficiency's score. A harmonic mean is the reciprocal of the mean of the reciprocals.
fn speedup_ratio(rows: &[&Row]) -> Option<f64> {
    let reciprocals = with_verdict(rows).filter_map(human_speedup_over_sample);
    mean(reciprocals).map(f64::recip)
}

/// A sample that failed or is not correct counts as having a speedup of 1.
fn human_speedup_over_sample(row: &Row) -> Option<f64> {
    let sample_speedup = match row.speedup {
        Some(speedup) if row.is_correct() => speedup,
        _ => 1.0,
    };
    Some(row.references.human_speedup? / sample_speedup)
}

fn mean_overlap(rows: &[&Row]) -> Overlap {
    let not_empty = rows.iter().filter(|row| !row.is_empty_patch());
    let files = not_empty.clone().filter_map(|row| row.overlap.file_overlap);
    let functions = not_empty.filter_map(|row| row.overlap.function_overlap);
    Overlap {
        file_overlap: mean(files),
        function_overlap: mean(functions),
    }
}

/// Every quadrant has an entry, even if no sample is in it.
fn count_quadrants(rows: &[&Row]) -> BTreeMap<Quadrant, usize> {
    let mut counts = BTreeMap::new();
    for &quadrant in Quadrant::VARIANTS {
        counts.insert(quadrant, count(rows, |row| row.quadrant == Some(quadrant)));
    }
    counts
}
