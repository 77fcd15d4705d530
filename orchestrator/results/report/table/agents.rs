//! The report's three tables with a line for each agent.

use std::collections::{BTreeMap, BTreeSet};

use super::{TASK_LIST_WIDTH, or_nothing, percent};
use crate::foundation::text::one_line;
use crate::results::report::style::Section;
use crate::results::report::{AgentSummary, Report};

const ABOUT_FOCUSED: &str = "A focused workload times one part of the engine, so its speedups are \
                             not serving speeds. It is scored apart.";

/// The leaderboard: pass@k for each agent, best first, above what chance alone would score.
pub fn ranking(report: &Report) -> Section {
    let ks = &report.shown;
    let mut header = vec!["agent".to_owned()];
    header.extend(ks.iter().map(|k| format!("pass@{k}")));
    header.extend(["tasks", "samples", "inconclusive"].map(String::from));

    let mut rows = Vec::new();
    for agent in &report.agents {
        rows.push(agent_line(agent, ks));
        rows.extend(subset_lines(agent, ks));
    }
    if !ks.is_empty() {
        rows.push(score_line("chance, at most", &report.chance_pass_at, ks));
    }

    let mut notes = Vec::new();
    for agent in &report.agents {
        for caveat in caveats(agent, ks) {
            notes.push(format!("{}: {caveat}", agent.label()));
        }
    }
    if report.agents.iter().any(|agent| agent.focused) {
        notes.push(ABOUT_FOCUSED.into());
    }

    Section {
        header,
        rows,
        notes,
    }
}

fn agent_line(agent: &AgentSummary, ks: &[usize]) -> Vec<String> {
    let mut line = vec![agent.label()];
    for k in ks {
        let mut cell = percent(agent.pass_at.get(k));
        if let Some((low, high)) = agent.pass_at_interval.get(k) {
            cell += &format!(" ({:.0}-{:.0})", 100.0 * low, 100.0 * high);
        }
        line.push(cell);
    }
    line.push(agent.tasks.to_string());
    line.push(agent.counts.samples.to_string());
    line.push(agent.counts.inconclusive.to_string());
    line
}

/// The agent's scores on subsets of its samples, where they differ from its overall scores.
fn subset_lines(agent: &AgentSummary, ks: &[usize]) -> Vec<Vec<String>> {
    let subsets = [
        ("· tasks that can judge", &agent.pass_at_judgeable),
        ("· tasks common to all", &agent.pass_at_common),
        ("· without empty patches", &agent.pass_at_without_empty),
    ];
    let mut lines = Vec::new();
    for (name, scores) in subsets {
        if !scores.is_empty() && *scores != agent.pass_at {
            lines.push(score_line(name, scores, ks));
        }
    }
    lines
}

fn score_line(name: &str, scores: &BTreeMap<usize, f64>, ks: &[usize]) -> Vec<String> {
    let mut line = vec![name.to_owned()];
    line.extend(ks.iter().map(|k| percent(scores.get(k))));
    line
}

/// What an agent's pass@k leaves out, and what drags it down.
fn caveats(agent: &AgentSummary, ks: &[usize]) -> Vec<String> {
    let counts = &agent.counts;
    let mut caveats = Vec::new();
    if counts.infra_errors > 0 {
        caveats.push(format!(
            "{} sample(s) with infra_error are left out",
            counts.infra_errors
        ));
    }
    if counts.without_references > 0 {
        caveats.push(format!(
            "{} imported sample(s) have no verdict, since they have no reference runs of the \
             parent and the human",
            counts.without_references
        ));
    }
    if agent.empty_share.is_some_and(|share| share > 0.0) {
        let share = percent(agent.empty_share.as_ref());
        caveats.push(format!("{share} of its patches are empty"));
    }
    for k in ks {
        if let Some(tasks) = agent.left_out.get(k) {
            let tasks = one_line(&tasks.join(", "), TASK_LIST_WIDTH);
            caveats.push(format!("pass@{k} leaves out, for too few samples: {tasks}"));
        }
    }
    caveats
}

/// The scores that other benchmarks define, and the overlap with the human's change.
///
/// It is empty if no sample has a verdict.
pub fn other_scores(report: &Report) -> Section {
    if report.agents.iter().all(|agent| agent.pass_at.is_empty()) {
        return Section::default();
    }

    let mut section = Section::with_header(&[
        "agent",
        "ISO-Bench hard success",
        "GSO Opt@1",
        "SWE-fficiency ratio",
        "same files",
        "same functions",
    ]);
    for agent in &report.agents {
        section.rows.push(vec![
            agent.label(),
            percent(agent.hard_success_rate.as_ref()),
            percent(agent.opt_at.get(&1)),
            or_nothing(agent.speedup_ratio.map(|ratio| format!("{ratio:.2}"))),
            percent(agent.overlap.file_overlap.as_ref()),
            percent(agent.overlap.function_overlap.as_ref()),
        ]);
    }
    section
}

/// The number of samples in each of ISO-Bench's quadrants.
///
/// It is empty if no model has labelled a sample.
pub fn quadrants(report: &Report) -> Section {
    let mut labellers = BTreeSet::new();
    for agent in &report.agents {
        labellers.extend(agent.labelled_by.iter().map(String::as_str));
    }
    if labellers.is_empty() {
        return Section::default();
    }

    let mut section = Section::with_header(&[
        "agent",
        "Q1 right target, fast",
        "Q2 right target, slow",
        "Q3 other target, fast",
        "Q4 other target, slow",
    ]);
    for agent in &report.agents {
        let mut line = vec![agent.label()];
        line.extend(agent.quadrants.values().map(usize::to_string));
        section.rows.push(line);
    }

    let models = Vec::from_iter(labellers).join(", ");
    section.notes.push(format!(
        "Targets are model-labelled ({models}), and change no verdict. Fast is within 5% of the \
         human, or better."
    ));
    section
}
