//! The report: a summary of the rows by agent and by task.

mod agent;
mod counts;
mod task;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::agent::AgentSummary;
pub use self::counts::Counts;
pub use self::task::TaskSummary;
use super::Row;
use super::groups::{TaskKey, group_by, group_by_task, latest_references, with_verdict};
use crate::analysis::verdict::Rule;
use crate::storage::Unfinished;

/// By default pass@k is worked out for every k up to this, besides those that a table shows.
const EVERY_K_UP_TO: usize = 16;

/// A value for each k of pass@k.
type ByK<T> = BTreeMap<usize, T>;

/// What `evalk report` prints. Its JSON has the fields in this order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub task_count: usize,
    pub tasks_that_can_judge: usize,
    /// Best first, by pass@1 on `common_tasks`. An agent's focused results have a summary of their
    /// own, and those summaries come after all the others.
    pub agents: Vec<AgentSummary>,
    pub tasks: Vec<TaskSummary>,
    /// The tasks on which every agent has a result.
    pub common_tasks: Vec<String>,
    /// The most that patches which gain nothing could be expected to score.
    pub chance_pass_at: ByK<f64>,
    pub rule: Rule,
    /// The values of k that a table shows.
    #[serde(skip)]
    pub shown: Vec<usize>,
    /// Rows do not tell this, so the caller fills it in.
    pub unfinished: Vec<Unfinished>,
}

/// What all the agents of a report are scored on.
struct Scoring<'r> {
    ks: Vec<usize>,
    tasks_that_can_judge: BTreeSet<TaskKey<'r>>,
    common_tasks: BTreeSet<TaskKey<'r>>,
    rule: Rule,
}

impl Report {
    /// `ks` are the values of k to show. If it is empty, they follow from the number of samples.
    pub fn new(rows: &[Row], rule: Rule, ks: &[usize]) -> Self {
        let by_task = group_by_task(rows);
        let most_samples = most_samples_on_a_task(rows);
        let shown = ks_to_show(ks, most_samples);

        // Agents are ranked by pass@1, so that is worked out even if it is not shown.
        let every_k_up_to = if ks.is_empty() { EVERY_K_UP_TO } else { 1 };
        let mut scored = shown.clone();
        scored.extend(1..=every_k_up_to.min(most_samples));

        let scoring = Scoring {
            ks: Vec::from_iter(scored),
            tasks_that_can_judge: tasks_that_can_judge(&by_task),
            common_tasks: common_tasks(rows),
            rule,
        };
        let common_ids = scoring.common_tasks.iter().map(|task| task.task_id.into());

        Self {
            task_count: by_task.len(),
            tasks_that_can_judge: scoring.tasks_that_can_judge.len(),
            agents: ranked_agents(rows, &scoring),
            tasks: task_summaries(rows),
            common_tasks: common_ids.collect(),
            chance_pass_at: chance_pass_at(rule, &scoring.ks),
            rule,
            shown: Vec::from_iter(shown),
            unfinished: Vec::new(),
        }
    }
}

/// The most samples with a verdict that one agent has on one task, which is the largest useful k.
fn most_samples_on_a_task(rows: &[Row]) -> usize {
    let groups = group_by(rows, |row| (&row.agent, TaskKey::of(row)));
    let sizes = groups.values().map(|rows| with_verdict(rows).count());
    sizes.max().unwrap_or(0)
}

/// Those that were asked for, or else the powers of two and the largest.
fn ks_to_show(asked_for: &[usize], largest: usize) -> BTreeSet<usize> {
    if !asked_for.is_empty() {
        return asked_for.iter().copied().collect();
    }
    (1..=largest)
        .filter(|&k| k.is_power_of_two() || k == largest)
        .collect()
}

fn tasks_that_can_judge<'r>(by_task: &BTreeMap<TaskKey<'r>, Vec<&Row>>) -> BTreeSet<TaskKey<'r>> {
    let mut tasks = BTreeSet::new();
    for (task, rows) in by_task {
        if latest_references(rows).task_can_judge == Some(true) {
            tasks.insert(*task);
        }
    }
    tasks
}

/// The tasks on which every agent has a verdict.
///
/// An agent with no verdict at all is ignored. Focused rows and the others are taken separately, so
/// an agent that has only one kind does not leave the other kind with no common task.
fn common_tasks(rows: &[Row]) -> BTreeSet<TaskKey<'_>> {
    let mut common = BTreeSet::new();
    for rows_of_kind in group_by(rows, Row::is_focused).into_values() {
        let all_agents = count_agents(with_verdict(&rows_of_kind));
        for (task, rows_of_task) in group_by_task(with_verdict(&rows_of_kind)) {
            if count_agents(rows_of_task) == all_agents {
                common.insert(task);
            }
        }
    }
    common
}

fn count_agents<'r>(rows: impl IntoIterator<Item = &'r Row>) -> usize {
    group_by(rows, |row| &row.agent).len()
}

fn ranked_agents(rows: &[Row], scoring: &Scoring) -> Vec<AgentSummary> {
    let mut agents = Vec::new();
    for rows in group_by(rows, |row| (row.is_focused(), &row.agent)).values() {
        agents.push(AgentSummary::new(rows, scoring));
    }
    agents.sort_by(|a, b| {
        let focused_last = a.focused.cmp(&b.focused);
        let best_first = b.ranking_score().total_cmp(&a.ranking_score());
        focused_last.then(best_first)
    });
    agents
}

/// A task whose samples came under several item ids has a summary for each.
fn task_summaries(rows: &[Row]) -> Vec<TaskSummary> {
    let groups = group_by(rows, |row| (TaskKey::of(row), &row.item_id));
    groups.values().map(|rows| TaskSummary::new(rows)).collect()
}

/// The chance of at least one false pass in k independent tries: 1 - (1 - rate)^k.
fn chance_pass_at(rule: Rule, ks: &[usize]) -> ByK<f64> {
    let mut chances = ByK::new();
    for &k in ks {
        let no_false_pass = (1.0 - rule.false_pass_rate).powi(k as i32);
        chances.insert(k, 1.0 - no_false_pass);
    }
    chances
}

fn workload_names(rows: &[&Row]) -> BTreeSet<String> {
    rows.iter().filter_map(|row| row.workload.clone()).collect()
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
