//! Whether two agents really differ, task by task.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use super::Row;
use super::scores::{Tally, interval_of_mean, mean};
use super::summary::{group, task_key};
use super::table::{columns, paragraphs, percent};
use crate::foundation::error::{Error, Result};
use crate::input::samples::{Agent, AgentFilter};

const SIGNIFICANCE: f64 = 0.05;
/// With more tasks than this on which they differ, the ways to swap the agents are sampled instead of counted.
const EXACT_UP_TO: usize = 18;
const SAMPLED_SWAPS: usize = 200_000;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub agents: [Agent; 2],
    pub k: usize,
    /// Those on which both have at least k samples.
    pub tasks: Vec<PairedTask>,
    pub pass_at_k: [f64; 2],
    /// The first's less the second's.
    pub difference: f64,
    pub interval: Option<(f64, f64)>,
    /// Two-sided: how often swapping the agents' names at random within tasks gives a difference as large.
    pub p_value: f64,
    pub differ: bool,
}

#[derive(Debug, Serialize)]
pub struct PairedTask {
    pub task_id: String,
    pub pass_at_k: [f64; 2],
}

impl Comparison {
    pub(crate) fn between(rows: &[Row], names: [&AgentFilter; 2], k: usize) -> Result<Self> {
        let agents = [only_match(rows, names[0])?, only_match(rows, names[1])?];
        let [first, second] = agents.each_ref().map(|agent| -> BTreeMap<_, _> {
            let by_task =
                group(rows.iter().filter(|row| row.agent == *agent), task_key).into_iter();
            by_task
                .filter_map(|(task, rows)| Some((task, Tally::of(&rows).pass_at(k)?)))
                .collect()
        });
        let pair = |(task, score): (&(&str, _, _), &f64)| {
            Some(PairedTask {
                task_id: task.0.into(),
                pass_at_k: [*score, *second.get(task)?],
            })
        };
        let tasks: Vec<_> = first.iter().filter_map(pair).collect();
        let differences: Vec<_> = tasks
            .iter()
            .map(|task| task.pass_at_k[0] - task.pass_at_k[1])
            .collect();
        let difference = mean(differences.clone()).ok_or_else(|| Error::Usage {
            problem: format!(
                "{} and {} have no task in common with {k} judged sample(s) each",
                agents[0], agents[1]
            ),
            hint: "run both on the same tasks, or lower --k".into(),
        })?;
        let pass_at_k =
            [0, 1].map(|at| mean(tasks.iter().map(|task| task.pass_at_k[at])).unwrap_or(0.0));
        let (interval, p_value) = (interval_of_mean(&differences), swap_test(&differences));
        Ok(Self {
            agents,
            k,
            tasks,
            pass_at_k,
            difference,
            interval,
            p_value,
            differ: p_value < SIGNIFICANCE,
        })
    }
}

impl std::fmt::Display for Comparison {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            agents: [a, b],
            k,
            tasks,
            p_value,
            ..
        } = self;
        let (winner, loser) = if self.difference > 0.0 {
            (a, b)
        } else {
            (b, a)
        };
        let answer = if self.differ {
            format!("{winner} does better than {loser}")
        } else {
            format!("{a} and {b} are not shown to differ")
        };
        let interval = self
            .interval
            .map(|(low, high)| format!(" (95%: {:+.1} to {:+.1})", 100.0 * low, 100.0 * high));
        let apart: Vec<_> = tasks
            .iter()
            .filter(|task| task.pass_at_k[0] != task.pass_at_k[1])
            .collect();
        let [first, second] = self.pass_at_k.map(|score| percent(Some(&score)));
        let mut summary = format!(
            "{answer} (p = {p_value:.3}).\npass@{k} on {} common task(s): {first} against {second}, {:+.1} points{}.\n",
            tasks.len(),
            100.0 * self.difference,
            interval.unwrap_or_default()
        );
        if 2.0 / 2f64.powi(apart.len() as i32) >= SIGNIFICANCE {
            summary += &format!(
                "Their scores differ on {} task(s), and it takes 6 for any difference to show.\n",
                apart.len()
            );
        }
        let line = |task: &&PairedTask| {
            [task.task_id.clone()]
                .into_iter()
                .chain(task.pass_at_k.map(|score| percent(Some(&score))))
                .collect()
        };
        let table = (!apart.is_empty()).then(|| {
            columns(
                ["task".into(), a.to_string(), b.to_string()],
                apart.iter().map(line),
            )
        });
        f.write_str(&paragraphs([summary].into_iter().chain(table)))
    }
}

fn only_match(rows: &[Row], name: &AgentFilter) -> Result<Agent> {
    let all: BTreeSet<_> = rows.iter().map(|row| &row.agent).collect();
    let matching: Vec<_> = all
        .iter()
        .filter(|agent| AgentFilter::any_admits(std::slice::from_ref(name), agent))
        .collect();
    if let [agent] = matching[..] {
        return Ok((*agent).clone());
    }
    let known: Vec<_> = all.iter().map(|agent| format!("`{agent}`")).collect();
    let hint = if known.is_empty() {
        "there are no results yet".into()
    } else {
        format!("give one of {}", known.join(", "))
    };
    Err(Error::Usage {
        problem: format!("`{name}` names {} of the stored agents", matching.len()),
        hint,
    })
}

/// Fisher's randomisation test for pairs.
fn swap_test(differences: &[f64]) -> f64 {
    let differences: Vec<_> = differences
        .iter()
        .filter(|difference| **difference != 0.0)
        .collect();
    let observed = differences.iter().copied().sum::<f64>().abs() - 1e-9;
    let is_as_large = |swaps: &mut dyn FnMut(usize) -> bool| {
        differences
            .iter()
            .enumerate()
            .map(|(at, difference)| {
                if swaps(at) {
                    -**difference
                } else {
                    **difference
                }
            })
            .sum::<f64>()
            .abs()
            >= observed
    };
    if differences.len() <= EXACT_UP_TO {
        let ways = 1usize << differences.len();
        return (0..ways)
            .filter(|way| is_as_large(&mut |at| way >> at & 1 == 1))
            .count() as f64
            / ways as f64;
    }
    let mut random = StdRng::seed_from_u64(0);
    let as_large = (0..SAMPLED_SWAPS)
        .filter(|_| is_as_large(&mut |_| random.random()))
        .count();
    (as_large + 1) as f64 / (SAMPLED_SWAPS + 1) as f64
}

#[cfg(test)]
mod tests {
    use super::swap_test;

    #[test]
    fn with_equal_differences_it_is_the_sign_test() {
        assert_eq!(swap_test(&[0.0, 0.0]), 1.0);
        assert_eq!(swap_test(&[0.5; 6]), 2.0 / 64.0);
        assert_eq!(
            swap_test(&[[-1.0; 9].as_slice(), &[1.0, 0.0]].concat()),
            22.0 / 1024.0
        );
        // 2 P(X >= 15) for X ~ Binomial(20, 1/2).
        assert!((swap_test(&[[1.0; 15].as_slice(), &[-1.0; 5]].concat()) - 0.0414).abs() < 0.002);
    }
}
