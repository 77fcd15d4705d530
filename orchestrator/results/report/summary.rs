//! The report: a summary of the rows by agent and by task.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::contradiction;
use super::row::{References, Row};
use super::scores::{self, Tally, counted, mean};
use crate::analysis::verdict::{Quadrant, Rule, Verdict, VsHuman};
use crate::foundation::metric::Metric;
use crate::foundation::outcome::{Flag, Status};
use crate::input::samples::Agent;
use crate::storage::Unfinished;
use crate::trees::overlap::Overlap;

/// pass@k is given for every k up to this, and beyond it for powers of two and the largest.
const EVERY_K_UP_TO: usize = 16;

type ByK<T> = BTreeMap<usize, T>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub task_count: usize,
    pub tasks_that_can_judge: usize,
    /// Best first, by pass@1 on `common_tasks`. An agent's focused results are scored by themselves, and come after all
    /// the others.
    pub agents: Vec<AgentSummary>,
    pub tasks: Vec<TaskSummary>,
    /// The tasks on which every agent has a result.
    pub common_tasks: Vec<String>,
    /// The most that patches which gain nothing could be expected to score.
    pub chance_pass_at: ByK<f64>,
    pub rule: Rule,
    /// The values of k for a table.
    #[serde(skip)]
    pub shown: Vec<usize>,
    pub unfinished: Vec<Unfinished>,
}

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
    pub pass_at_interval: ByK<(f64, f64)>,
    /// On the tasks that can judge.
    pub pass_at_judgeable: ByK<f64>,
    pub pass_at_common: ByK<f64>,
    pub pass_at_without_empty: ByK<f64>,
    /// The tasks that have fewer than k samples that count.
    pub left_out: ByK<Vec<String>>,
    pub tasks: usize,
    #[serde(flatten)]
    pub counts: Counts,
    pub empty_share: Option<f64>,
    /// ISO-Bench: the share of samples that beat the human or are within 5%.
    pub hard_success_rate: Option<f64>,
    /// GSO: pass@k by point estimates alone.
    pub opt_at: ByK<f64>,
    /// SWE-fficiency: the harmonic mean of the sample's speedup over the human's. A failed patch has a speedup of 1.
    pub speedup_ratio: Option<f64>,
    /// The means over the patches that applied and changed something.
    #[serde(flatten)]
    pub overlap: Overlap,
    /// The model-labelled samples in each of ISO-Bench's quadrants, and the models that labelled them.
    pub quadrants: BTreeMap<Quadrant, usize>,
    pub labelled_by: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskSummary {
    pub item_id: String,
    pub task_id: String,
    /// Its rows' workloads, which are one unless the task was changed between sittings.
    pub workload: Option<String>,
    #[serde(default)]
    pub focused: bool,
    pub successful: usize,
    pub mean_throughput_tok_s: Option<f64>,
    /// How the first of its rows that contradict their command does so.
    pub contradiction: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    /// From the task's latest sitting that measured them.
    #[serde(flatten)]
    pub references: References,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Counts {
    pub samples: usize,
    pub passed: usize,
    pub inconclusive: usize,
    pub empty_patches: usize,
    pub infra_errors: usize,
    /// Imported with no runs of the parent and the human, and so without a verdict.
    pub without_references: usize,
    pub contradict_command: usize,
}

/// An id, the human's commit, and whether the workload is focused.
pub(super) type TaskKey<'r> = (&'r str, &'r str, bool);

impl Report {
    /// With no `ks`, for every k that there are samples for.
    pub fn new(rows: &[Row], rule: Rule, ks: &[usize]) -> Self {
        let by_task = group(rows, task_key);
        let can_judge = by_task
            .iter()
            .filter(|(_, rows)| references(rows).task_can_judge == Some(true));
        let judgeable: BTreeSet<_> = can_judge.map(|(task, _)| *task).collect();
        let by_agent = group(rows, |row| (row.is_focused(), &row.agent));
        let common: BTreeSet<_> = group(rows, Row::is_focused)
            .values()
            .flat_map(|rows| common_tasks(rows))
            .collect();

        let most = group(rows, |row| (&row.agent, task_key(row)))
            .values()
            .map(|rows| counted(rows).count())
            .max()
            .unwrap_or(0);
        let usual =
            |up_to| (1..=most).filter(move |k| *k <= up_to || k.is_power_of_two() || *k == most);
        let shown: BTreeSet<_> = if ks.is_empty() {
            usual(0).collect()
        } else {
            ks.iter().copied().collect()
        };
        // Agents are ranked by pass@1, whatever is shown.
        let ks: BTreeSet<_> = usual(if ks.is_empty() { EVERY_K_UP_TO } else { 0 })
            .filter(|k| ks.is_empty() || *k == 1)
            .chain(shown.clone())
            .collect();
        let ks = Vec::from_iter(ks);
        let mut agents: Vec<_> = by_agent
            .values()
            .map(|rows| AgentSummary::new(rows, &ks, &judgeable, &common, rule))
            .collect();
        let rank = |agent: &AgentSummary| agent.pass_at_common.get(&1).copied().unwrap_or(-1.0);
        agents.sort_by(|a, b| a.focused.cmp(&b.focused).then(rank(b).total_cmp(&rank(a))));
        Self {
            task_count: by_task.len(),
            tasks_that_can_judge: judgeable.len(),
            agents,
            tasks: group(rows, |row| (task_key(row), &row.item_id))
                .values()
                .map(|rows| TaskSummary::new(rows))
                .collect(),
            common_tasks: common.iter().map(|(id, ..)| id.to_string()).collect(),
            chance_pass_at: ks
                .iter()
                .map(|k| (*k, 1.0 - (1.0 - rule.false_pass_rate).powi(*k as i32)))
                .collect(),
            rule,
            shown: shown.into_iter().collect(),
            unfinished: Vec::new(),
        }
    }
}

/// The tasks on which every agent that has a verdict among these rows has one.
fn common_tasks<'r>(rows: &[&'r Row]) -> Vec<TaskKey<'r>> {
    let agents = group(counted(rows), |row| &row.agent).len();
    let mut by_task = group(counted(rows), task_key);
    by_task.retain(|_, rows| group(rows.iter().copied(), |row| &row.agent).len() == agents);
    by_task.into_keys().collect()
}

fn workloads(rows: &[&Row]) -> BTreeSet<String> {
    rows.iter().filter_map(|row| row.workload.clone()).collect()
}

impl AgentSummary {
    /// What a table calls it.
    pub fn label(&self) -> String {
        if self.focused {
            format!("{} (focused)", self.agent)
        } else {
            self.agent.to_string()
        }
    }

    fn new(
        rows: &[&Row],
        ks: &[usize],
        judgeable: &BTreeSet<TaskKey>,
        common: &BTreeSet<TaskKey>,
        rule: Rule,
    ) -> Self {
        let passes = |row: &Row| row.verdict == Some(Verdict::Pass);
        let tallies =
            |include: &dyn Fn(&Row) -> bool, passes: &dyn Fn(&Row) -> bool| -> Vec<Tally> {
                let tally = |rows: Vec<&Row>| Tally {
                    samples: rows.len(),
                    passed: rows.iter().filter(|row| passes(row)).count(),
                };
                group(counted(rows).filter(|row| include(row)), task_key)
                    .into_values()
                    .map(tally)
                    .collect()
            };
        let pass_at =
            |include: &dyn Fn(&Row) -> bool| scores::pass_at(&tallies(include, &passes), ks);
        let all = tallies(&|_| true, &passes);
        let by_task = group(rows.iter().copied(), task_key);
        let short_of = |k: usize| -> Vec<String> {
            by_task
                .iter()
                .filter(|(_, rows)| {
                    counted(rows).count() < k
                        && !rows.iter().all(|row| row.has_flag(Flag::Imported))
                })
                .map(|((id, ..), _)| id.to_string())
                .collect()
        };
        let share =
            |holds: &dyn Fn(&Row) -> bool| mean(counted(rows).map(|row| f64::from(holds(row))));
        let optimises = |row: &Row| {
            row.is_correct()
                && row.speedup > Some(1.0)
                && row.speedup_over_human >= Some(rule.human_share)
        };
        let behind_human = |row: &Row| {
            Some(
                row.references.human_speedup?
                    / row.speedup.filter(|_| row.is_correct()).unwrap_or(1.0),
            )
        };
        let applied = || rows.iter().filter(|row| row.status != Status::EmptyPatch);
        let in_quadrant = |quadrant| {
            rows.iter()
                .filter(|row| row.quadrant == Some(quadrant))
                .count()
        };
        Self {
            agent: rows[0].agent.clone(),
            workloads: workloads(rows),
            focused: rows[0].is_focused(),
            pass_at: scores::pass_at(&all, ks),
            pass_at_interval: ks
                .iter()
                .filter_map(|k| Some((*k, scores::interval(&all, *k)?)))
                .collect(),
            pass_at_judgeable: pass_at(&|row| judgeable.contains(&task_key(row))),
            pass_at_common: pass_at(&|row| common.contains(&task_key(row))),
            pass_at_without_empty: pass_at(&|row| row.status != Status::EmptyPatch),
            left_out: ks
                .iter()
                .map(|k| (*k, short_of(*k)))
                .filter(|(_, tasks)| !tasks.is_empty())
                .collect(),
            tasks: by_task.len(),
            counts: Counts::new(rows),
            empty_share: share(&|row| row.status == Status::EmptyPatch),
            hard_success_rate: share(&|row| row.vs_human.is_some_and(VsHuman::keeps_up)),
            opt_at: scores::pass_at(&tallies(&|_| true, &optimises), ks),
            speedup_ratio: mean(counted(rows).filter_map(behind_human)).map(f64::recip),
            overlap: Overlap {
                file_overlap: mean(applied().filter_map(|row| row.overlap.file_overlap)),
                function_overlap: mean(applied().filter_map(|row| row.overlap.function_overlap)),
            },
            quadrants: Quadrant::VARIANTS
                .iter()
                .map(|quadrant| (*quadrant, in_quadrant(*quadrant)))
                .collect(),
            labelled_by: rows
                .iter()
                .filter_map(|row| row.labelled_by.clone())
                .collect(),
        }
    }
}

impl TaskSummary {
    fn new(rows: &[&Row]) -> Self {
        let successes = || rows.iter().filter(|row| row.status == Status::Success);
        let throughput = |row: &&Row| {
            row.metrics
                .get(&Metric::OutputTokenThroughputTokS)
                .or(row.metrics.get(&Metric::ThroughputTokS))
                .copied()
        };
        Self {
            item_id: rows[0].item_id.clone(),
            task_id: rows[0].task_id.clone(),
            workload: workloads(rows)
                .into_iter()
                .reduce(|all, next| format!("{all}, {next}")),
            focused: rows[0].is_focused(),
            successful: successes().count(),
            mean_throughput_tok_s: mean(successes().filter_map(throughput)),
            contradiction: rows
                .iter()
                .filter(|row| row.has_flag(Flag::ContradictsCommand))
                .find_map(|row| contradiction::find(row)),
            counts: Counts::new(rows),
            references: references(rows).clone(),
        }
    }
}

impl Counts {
    fn new(rows: &[&Row]) -> Self {
        let with_verdict = |verdict| {
            rows.iter()
                .filter(|row| row.verdict == Some(verdict))
                .count()
        };
        let with_status = |status| rows.iter().filter(|row| row.status == status).count();
        let with_flag = |flag| rows.iter().filter(|row| row.has_flag(flag)).count();
        Self {
            samples: rows.len(),
            passed: with_verdict(Verdict::Pass),
            inconclusive: with_verdict(Verdict::Inconclusive),
            empty_patches: with_status(Status::EmptyPatch),
            infra_errors: with_status(Status::InfraError),
            without_references: with_flag(Flag::Imported),
            contradict_command: with_flag(Flag::ContradictsCommand),
        }
    }
}

pub(super) fn references<'r>(rows: &[&'r Row]) -> &'r References {
    let latest = rows
        .iter()
        .max_by_key(|row| (row.references.task_can_judge.is_some(), &row.timestamp));
    &latest.expect("a group has rows").references
}

pub(super) fn task_key(row: &Row) -> TaskKey<'_> {
    (&row.task_id, &row.human_commit, row.is_focused())
}

pub(super) fn group<'r, K: Ord>(
    rows: impl IntoIterator<Item = &'r Row>,
    key: impl Fn(&'r Row) -> K,
) -> BTreeMap<K, Vec<&'r Row>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    rows.into_iter()
        .for_each(|row| groups.entry(key(row)).or_default().push(row));
    groups
}
