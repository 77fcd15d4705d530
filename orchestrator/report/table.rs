//! Rows and reports as text for a terminal.

use std::fmt::Display;

use comfy_table::{Table, presets};

use super::{AgentSummary, Report, Row};
use crate::text::one_line;

const NOTHING: &str = "-";

/// Aligned columns with no rules or colour, so that they survive a pipe or a paste.
pub fn columns(header: impl IntoIterator<Item = impl Display>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.into_iter().map(|name| name.to_string()).collect::<Vec<_>>());
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| one_line(cell, 200)).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

/// The samples of one task, under the references that they were measured beside, and then why any of them failed.
pub fn samples(rows: &[Row]) -> String {
    let Some(latest) = rows.iter().max_by_key(|row| (row.references.parent_value.is_some(), row.run_id)) else {
        return String::new();
    };
    let known = &latest.references;
    let human = speedup(known.human_speedup, known.human_speedup_low.zip(known.human_speedup_high));
    let references = [("parent", known.parent_value, String::new()), ("human", known.human_value, human)];
    let references = references.into_iter().filter(|(_, value, _)| value.is_some());
    let references = references.map(|(name, value, speedup)| vec![name.into(), String::new(), figure(value), speedup]);
    let samples = rows.iter().map(|row| {
        vec![
            row.label(),
            row.status.to_string(),
            figure(row.metrics.get(&known.metric).copied()),
            speedup(row.speedup, row.speedup_low.zip(row.speedup_high)),
            row.launches.to_string(),
            or_nothing(row.reach),
            or_nothing(row.verdict),
            row.cause.map_or_else(|| or_nothing(row.reason), |cause| cause.to_string()),
        ]
    });
    let metric = known.metric.to_string();
    let table = columns(
        ["sample", "status", &metric, "speedup", "launches", "reach", "verdict", "why"],
        references.chain(samples),
    );

    let errors = rows.iter().filter_map(|row| Some(format!("{}: {}\n", row.label(), row.error.as_ref()?)));
    let flags: std::collections::BTreeSet<_> = rows.iter().flat_map(|row| &row.flags).collect();
    let flags = flags
        .into_iter()
        .map(|flag| format!("{flag} ({})", rows.iter().filter(|row| row.flags.contains(flag)).count()));
    let flags = Some(flags.collect::<Vec<_>>().join(", ")).filter(|flags| !flags.is_empty());
    paragraphs([table, errors.chain(flags.map(|flags| format!("flags: {flags}\n"))).collect()])
}

pub fn report(report: &Report) -> String {
    if report.agents.is_empty() {
        return "There are no results yet. `evalk demo` or `evalk run` makes some.\n".into();
    }
    let tasks = report.tasks.iter().map(|task| {
        let known = &task.references;
        vec![
            if task.item_id == task.task_id {
                task.task_id.clone()
            } else {
                format!("{} ({})", task.task_id, task.item_id)
            },
            known.metric.to_string(),
            speedup(known.human_speedup, known.human_speedup_low.zip(known.human_speedup_high)),
            or_nothing(known.human_reach),
            or_nothing(known.task_can_judge.map(|can| if can { "yes" } else { "no" })),
            task.counts.samples.to_string(),
            task.successful.to_string(),
            task.counts.passed.to_string(),
            figure(task.mean_throughput_tok_s),
        ]
    });
    let header =
        ["task", "metric", "human's speedup", "reach", "can judge", "samples", "successful", "passed", "mean tok/s"];
    let opening = format!(
        "{} of {} task(s) can judge: the human's commit is correct and shown to be faster than the parent.\n",
        report.tasks_that_can_judge, report.task_count
    );
    paragraphs([opening, leaderboard(report), other_scores(report), columns(header, tasks)])
}

pub fn leaderboard(report: &Report) -> String {
    let largest = report.chance_pass_at.keys().next_back();
    let ks: Vec<_> = report.chance_pass_at.keys().filter(|k| k.is_power_of_two() || Some(*k) == largest).collect();
    let line = |name: String, score: &dyn Fn(&usize) -> String| -> Vec<String> {
        [name].into_iter().chain(ks.iter().map(|k| score(k))).collect()
    };
    let mut lines = Vec::new();
    for agent in &report.agents {
        let with_interval = |k: &usize| match agent.pass_at_interval.get(k) {
            Some((low, high)) => format!("{} ({:.0}-{:.0})", percent(agent.pass_at.get(k)), 100.0 * low, 100.0 * high),
            None => percent(agent.pass_at.get(k)),
        };
        let counts = [agent.tasks, agent.counts.samples, agent.counts.inconclusive].map(|count| count.to_string());
        lines.push([line(agent.agent.to_string(), &with_interval), counts.into()].concat());
        for (name, scores) in [
            ("· tasks that can judge", &agent.pass_at_judgeable),
            ("· tasks common to all", &agent.pass_at_common),
            ("· without empty patches", &agent.pass_at_without_empty),
        ] {
            if *scores != agent.pass_at && !scores.is_empty() {
                lines.push(line(name.into(), &|k| percent(scores.get(k))));
            }
        }
    }
    lines.extend((!ks.is_empty()).then(|| line("chance, at most".into(), &|k| percent(report.chance_pass_at.get(k)))));
    let header =
        [line("agent".into(), &|k| format!("pass@{k}")), ["tasks", "samples", "inconclusive"].map(String::from).into()];
    paragraphs([columns(header.concat(), lines), report.agents.iter().map(|agent| caveats(agent, &ks)).collect()])
}

fn other_scores(report: &Report) -> String {
    let agents = report.agents.iter().map(|agent| {
        let ratio = or_nothing(agent.speedup_ratio.map(|ratio| format!("{ratio:.2}")));
        vec![agent.agent.to_string(), percent(agent.hard_success_rate.as_ref()), percent(agent.opt_at.get(&1)), ratio]
    });
    columns(["agent", "ISO-Bench hard success", "GSO Opt@1", "SWE-fficiency speedup ratio"], agents)
}

fn caveats(agent: &AgentSummary, ks: &[&usize]) -> String {
    let mut notes = Vec::new();
    if agent.counts.infra_errors > 0 {
        notes.push(format!("{} sample(s) with infra_error are left out", agent.counts.infra_errors));
    }
    if agent.counts.empty_patches > 0 {
        notes.push(format!("{} of its patches are empty", percent(agent.empty_share.as_ref())));
    }
    for (k, tasks) in ks.iter().filter_map(|k| agent.left_out.get_key_value(k)) {
        notes.push(format!("pass@{k} leaves out, for too few samples: {}", one_line(&tasks.join(", "), 2000)));
    }
    notes.iter().map(|note| format!("{}: {note}\n", agent.agent)).collect()
}

pub fn speedup(estimate: Option<f64>, interval: Option<(f64, f64)>) -> String {
    let interval = interval.map(|(low, high)| format!(" ({low:.2}-{high:.2})")).unwrap_or_default();
    or_nothing(estimate.map(|estimate| format!("{estimate:.2}x{interval}")))
}

/// At least four significant digits.
pub fn figure(value: Option<f64>) -> String {
    or_nothing(value.map(|value| format!("{value:.*}", (3.0 - value.log10().floor()).clamp(0.0, 6.0) as usize)))
}

pub fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn percent(share: Option<&f64>) -> String {
    or_nothing(share.map(|share| format!("{:.1}%", 100.0 * share)))
}

pub fn or_nothing(value: Option<impl Display>) -> String {
    value.map_or(NOTHING.into(), |value| value.to_string())
}
