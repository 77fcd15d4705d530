//! The top of the page: the pass@k curves, the grid of tasks and agents, and the failures.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::chart::{Axis, COLOURS, Chart, Line, Point};
use crate::analysis::verdict::Verdict;
use crate::foundation::outcome::Status;
use crate::results::report::scores::Tally;
use crate::results::report::summary::{group, references, task_key};
use crate::results::report::table::percent;
use crate::results::report::{Report, Row};

pub fn curves(report: &Report) -> Option<Chart> {
    let largest = *report
        .agents
        .iter()
        .flat_map(|agent| agent.pass_at.keys())
        .max()? as f64;
    let point =
        |name: &str, k: usize, score: f64, interval: Option<&(f64, f64)>, shift: f64| Point {
            x: k as f64 * shift,
            y: 100.0 * score,
            interval: interval.map(|(low, high)| (100.0 * low, 100.0 * high)),
            label: format!("{name}: pass@{k} {}", percent(Some(&score))),
        };
    let judged: Vec<_> = report
        .agents
        .iter()
        .filter(|agent| !agent.pass_at.is_empty())
        .collect();
    let lines = judged.iter().enumerate().map(|(at, agent)| {
        // Side by side, so that their intervals do not hide each other.
        let (name, shift) = (
            agent.label(),
            1.1f64.powf((at as f64 + 0.5) / judged.len() as f64 - 0.5),
        );
        let points = agent
            .pass_at
            .iter()
            .map(|(k, score)| point(&name, *k, *score, agent.pass_at_interval.get(k), shift))
            .collect();
        Line {
            name,
            colour: Some(at % COLOURS),
            points,
        }
    });
    let chance = report
        .chance_pass_at
        .iter()
        .filter(|(k, _)| **k as f64 <= largest)
        .map(|(k, score)| point("chance", *k, *score, None, 1.0));
    let chance = Line {
        name: "chance, at most".into(),
        colour: None,
        points: chance.collect(),
    };
    let has_intervals = judged
        .iter()
        .any(|agent| !agent.pass_at_interval.is_empty());
    let title = if has_intervals {
        "pass@k, with 95% intervals over tasks"
    } else {
        "pass@k"
    };
    let x = Axis::logarithmic(
        "k",
        (0.88, largest / 0.88),
        report.shown.iter().map(|k| *k as f64),
        "",
    );
    Some(Chart::new(
        title.into(),
        x,
        Axis::linear("%", 100.0),
        [chance].into_iter().chain(lines).collect(),
    ))
}

pub fn grid(report: &Report, rows: &[Row]) -> Value {
    let line = |rows: Vec<&Row>| {
        let by_agent = group(rows.iter().copied(), |row| (&row.agent, row.is_focused()));
        let cell = |rows: &Vec<&Row>| {
            let Tally { samples, passed } = Tally::of(rows);
            let open = rows
                .iter()
                .filter(|row| row.verdict == Some(Verdict::Inconclusive))
                .count();
            json!({"passed": passed, "judged": samples, "open": open, "unjudged": rows.len() - samples})
        };
        let cells: Vec<_> = report
            .agents
            .iter()
            .map(|agent| by_agent.get(&(&agent.agent, agent.focused)).map(cell))
            .collect();
        json!({"task_id": rows[0].task_label(), "can_judge": references(&rows).task_can_judge, "cells": cells})
    };
    let agents: Vec<_> = report.agents.iter().map(|agent| agent.label()).collect();
    json!({"agents": agents, "lines": group(rows, task_key).into_values().map(line).collect::<Vec<_>>()})
}

/// The agents' and then the host's, each as causes with their counts, the commonest first.
pub fn failures(rows: &[Row]) -> [Vec<(String, usize)>; 2] {
    [false, true].map(|of_the_host| {
        let failed =
            |row: &&Row| row.status != Status::Success || row.verdict == Some(Verdict::Fail);
        let mut counts = BTreeMap::<_, usize>::new();
        for row in rows
            .iter()
            .filter(failed)
            .filter(|row| row.is_unjudged() == of_the_host)
        {
            let cause = row
                .cause
                .map(|cause| cause.to_string())
                .or(row.reason.map(|reason| reason.to_string()));
            *counts
                .entry(cause.unwrap_or_else(|| "imported, cause unknown".into()))
                .or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts
    })
}
