//! Rows and reports as text for a terminal.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::style::Section;
pub use super::style::{columns, paragraphs};
use super::{AgentSummary, Report, Row, Style, summary};
use crate::foundation::metric::{Kind, Metric};
use crate::foundation::text::one_line;
use crate::storage::Unfinished;

const NOTHING: &str = "-";
const QUADRANTS: [&str; 4] = [
    "Q1 right target, fast",
    "Q2 right target, slow",
    "Q3 other target, fast",
    "Q4 other target, slow",
];

/// The samples of one task, under the references that they were measured beside, and then why any of them failed.
pub fn samples(rows: &[Row], style: Style) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let known = summary::references(&rows.iter().collect::<Vec<_>>());
    let metric = known
        .metric
        .or(rows[0].benchmark_type.map(Kind::default_metric))
        .unwrap_or(Metric::TtftMeanMs);
    let human = speedup(
        known.human_speedup,
        known.human_speedup_low.zip(known.human_speedup_high),
    );
    let references = [
        ("parent", known.parent_value, String::new()),
        ("human", known.human_value, human),
    ];
    let references = references
        .into_iter()
        .filter(|(_, value, _)| value.is_some());
    let references = references
        .map(|(name, value, speedup)| vec![name.into(), String::new(), figure(value), speedup]);
    let samples = rows.iter().map(|row| {
        vec![
            row.label(),
            row.status.to_string(),
            figure(row.metrics.get(&metric).copied()),
            speedup(row.speedup, row.speedup_low.zip(row.speedup_high)),
            row.launches.to_string(),
            or_nothing(row.reach),
            or_nothing(row.verdict),
            row.cause
                .map_or_else(|| or_nothing(row.reason), |cause| cause.to_string()),
        ]
    });
    let metric = metric.to_string();
    let table = style.table(
        [
            "sample", "status", &metric, "speedup", "launches", "reach", "verdict", "why",
        ],
        references.chain(samples),
    );

    let errors = rows
        .iter()
        .filter_map(|row| Some(format!("{}: {}", row.label(), row.error.as_ref()?)));
    let flags: BTreeSet<_> = rows.iter().flat_map(|row| &row.flags).collect();
    let flags = flags.into_iter().map(|flag| {
        format!(
            "{flag} ({})",
            rows.iter().filter(|row| row.flags.contains(flag)).count()
        )
    });
    let flags = Some(flags.collect::<Vec<_>>().join(", ")).filter(|flags| !flags.is_empty());
    paragraphs([
        table,
        style.notes(errors.chain(flags.map(|flags| format!("flags: {flags}")))),
    ])
}

pub fn report(report: &Report, style: Style) -> String {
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
            or_nothing(task.workload.as_ref()),
            or_nothing(known.metric),
            speedup(
                known.human_speedup,
                known.human_speedup_low.zip(known.human_speedup_high),
            ),
            or_nothing(known.human_reach),
            or_nothing(
                known
                    .task_can_judge
                    .map(|can| if can { "yes" } else { "no" }),
            ),
            task.counts.samples.to_string(),
            task.successful.to_string(),
            task.counts.passed.to_string(),
            figure(task.mean_throughput_tok_s),
        ]
    });
    let header = [
        "task",
        "workload",
        "metric",
        "human's speedup",
        "reach",
        "can judge",
        "samples",
        "successful",
        "passed",
        "mean tok/s",
    ];
    let opening = format!(
        "{} of {} task(s) can judge: the human's commit is correct and shown to be faster than the parent.\n",
        report.tasks_that_can_judge, report.task_count
    );
    paragraphs([
        opening,
        leaderboard(report, style),
        style.section(other_scores(report)),
        style.section(quadrants(report)),
        style.table(header, tasks),
        style.notes(warnings(report)),
    ])
}

pub fn leaderboard(report: &Report, style: Style) -> String {
    style.section(ranking(report))
}

pub(super) fn ranking(report: &Report) -> Section {
    let ks = &report.shown;
    let line = |name: String, score: &dyn Fn(&usize) -> String| -> Vec<String> {
        [name].into_iter().chain(ks.iter().map(score)).collect()
    };
    let mut lines = Vec::new();
    for agent in &report.agents {
        let with_interval = |k: &usize| match agent.pass_at_interval.get(k) {
            Some((low, high)) => format!(
                "{} ({:.0}-{:.0})",
                percent(agent.pass_at.get(k)),
                100.0 * low,
                100.0 * high
            ),
            None => percent(agent.pass_at.get(k)),
        };
        let counts = [agent.tasks, agent.counts.samples, agent.counts.inconclusive]
            .map(|count| count.to_string());
        lines.push([line(agent.label(), &with_interval), counts.into()].concat());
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
    lines.extend((!ks.is_empty()).then(|| {
        line("chance, at most".into(), &|k| {
            percent(report.chance_pass_at.get(k))
        })
    }));
    let header = [
        line("agent".into(), &|k| format!("pass@{k}")),
        ["tasks", "samples", "inconclusive"]
            .map(String::from)
            .into(),
    ];
    Section {
        header: header.concat(),
        rows: lines,
        notes: report
            .agents
            .iter()
            .flat_map(|agent| caveats(agent, ks))
            .chain(about_focused(report))
            .collect(),
    }
}

pub(super) fn other_scores(report: &Report) -> Section {
    if report.agents.iter().all(|agent| agent.pass_at.is_empty()) {
        return Section::default();
    }
    let agents = report.agents.iter().map(|agent| {
        let ratio = or_nothing(agent.speedup_ratio.map(|ratio| format!("{ratio:.2}")));
        vec![
            agent.label(),
            percent(agent.hard_success_rate.as_ref()),
            percent(agent.opt_at.get(&1)),
            ratio,
            percent(agent.overlap.file_overlap.as_ref()),
            percent(agent.overlap.function_overlap.as_ref()),
        ]
    });
    let header = [
        "agent",
        "ISO-Bench hard success",
        "GSO Opt@1",
        "SWE-fficiency ratio",
        "same files",
        "same functions",
    ];
    Section {
        header: header.map(String::from).into(),
        rows: agents.collect(),
        notes: Vec::new(),
    }
}

pub(super) fn quadrants(report: &Report) -> Section {
    let Some(caption) = labellers(report) else {
        return Section::default();
    };
    let agents = report.agents.iter().map(|agent| {
        [agent.label()]
            .into_iter()
            .chain(agent.quadrants.values().map(usize::to_string))
            .collect()
    });
    Section {
        header: ["agent"]
            .into_iter()
            .chain(QUADRANTS)
            .map(String::from)
            .collect(),
        rows: agents.collect(),
        notes: vec![caption],
    }
}

fn labellers(report: &Report) -> Option<String> {
    let models: BTreeSet<_> = report
        .agents
        .iter()
        .flat_map(|agent| &agent.labelled_by)
        .map(String::as_str)
        .collect();
    let caption = |models| {
        format!(
            "Targets are model-labelled ({models}), and change no verdict. Fast is within 5% of the human, or better."
        )
    };
    (!models.is_empty()).then(|| caption(Vec::from_iter(models).join(", ")))
}

/// What a reader must know before quoting the figures.
pub(super) fn warnings(report: &Report) -> Vec<String> {
    let contradictions = report.tasks.iter().filter_map(|task| {
        let (count, example) = (task.counts.contradict_command, task.contradiction.as_ref()?);
        Some(format!(
            "{}: {count} row(s) contradict their own command, such as {example}",
            task.item_id
        ))
    });
    unfinished(&report.unfinished)
        .into_iter()
        .chain(contradictions)
        .collect()
}

fn about_focused(report: &Report) -> Option<String> {
    let note = "A focused workload times one part of the engine, so its speedups are not serving speeds. It is scored apart.";
    report
        .agents
        .iter()
        .any(|agent| agent.focused)
        .then(|| note.into())
}

fn caveats(agent: &AgentSummary, ks: &[usize]) -> Vec<String> {
    let mut notes = Vec::new();
    if agent.counts.infra_errors > 0 {
        notes.push(format!(
            "{} sample(s) with infra_error are left out",
            agent.counts.infra_errors
        ));
    }
    if agent.counts.without_references > 0 {
        let count = agent.counts.without_references;
        notes.push(format!(
            "{count} imported sample(s) have no verdict, since they have no reference runs of the parent and the human"
        ));
    }
    if agent.empty_share > Some(0.0) {
        notes.push(format!(
            "{} of its patches are empty",
            percent(agent.empty_share.as_ref())
        ));
    }
    for (k, tasks) in ks.iter().filter_map(|k| agent.left_out.get_key_value(k)) {
        notes.push(format!(
            "pass@{k} leaves out, for too few samples: {}",
            one_line(&tasks.join(", "), 2000)
        ));
    }
    notes
        .iter()
        .map(|note| format!("{}: {note}", agent.label()))
        .collect()
}

pub fn unfinished(tasks: &[Unfinished]) -> Option<String> {
    let names: Vec<_> = tasks
        .iter()
        .map(|task| format!("{} ({})", task.task_id, task.samples))
        .collect();
    let warning = "These tasks have samples that were begun and have no result. Failures are settled first, so their \
                   pass@k is too low until the same command has finished them";
    (!names.is_empty()).then(|| format!("{warning}: {}", one_line(&names.join(", "), 2000)))
}

pub fn speedup(estimate: Option<f64>, interval: Option<(f64, f64)>) -> String {
    let interval = interval
        .map(|(low, high)| format!(" ({low:.2}-{high:.2})"))
        .unwrap_or_default();
    or_nothing(estimate.map(|estimate| format!("{estimate:.2}x{interval}")))
}

/// At least four significant digits.
pub fn figure(value: Option<f64>) -> String {
    or_nothing(value.map(|value| {
        format!(
            "{value:.*}",
            (3.0 - value.log10().floor()).clamp(0.0, 6.0) as usize
        )
    }))
}

pub fn percent(share: Option<&f64>) -> String {
    or_nothing(share.map(|share| format!("{:.1}%", 100.0 * share)))
}

pub fn or_nothing(value: Option<impl Display>) -> String {
    value.map_or(NOTHING.into(), |value| value.to_string())
}
