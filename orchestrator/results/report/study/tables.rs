//! The four tables of a study: its loads, their goodput, its probes, and other people's figures.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::columns::{self, Column};
use crate::results::report::style::Section;
use crate::results::report::table::{figure, or_nothing, percent, yes_or_no};
use crate::results::study::probe::Probe;
use crate::results::study::{SMALL_TAIL, Studies, Study, Summary};

/// The columns of a reference table that are shown, by their own names.
const REFERENCE_COLUMNS: [&str; 10] = [
    "Model",
    "Size",
    "Precision",
    "GPU_Type",
    "Num_GPUs",
    "Serving_Engine",
    "Concurrency",
    "Tokens_per_sec",
    "TTFT_ms",
    "TPOT_ms",
];
const ABOUT_RANGES: &str =
    "Each figure is the median of the rounds' own, with their minimum and maximum.";
const ABOUT_GOODPUT: &str =
    "Goodput: the requests a second that met both limits, and their share of all that were sent.";
const ABOUT_REFERENCES: &str = "Other people's figures for the same model, GPU and engine. Their \
                                loads and builds differ: they are context, not a baseline.";

/// The tables that have anything to show.
pub fn sections(study: &Study, all: &Studies) -> Vec<Section> {
    let summaries = study.summaries();
    let mut sections = vec![
        loads(study, &summaries),
        goodput(&summaries),
        probes(&study.probes),
        references(study, all),
    ];
    sections.retain(|section| !section.is_empty());
    sections
}

/// A line for each arm under each load.
fn loads(study: &Study, summaries: &[Summary]) -> Section {
    let columns = columns::for_table(summaries);
    let mut section = Section::with_header(&["arm", "case", "rounds", "requests", "failed"]);
    for column in &columns {
        section.header.push(column.heading.into());
    }
    for summary in summaries {
        section.rows.push(load_line(summary, &columns));
    }
    section.notes = load_notes(study, summaries);
    section
}

fn load_line(summary: &Summary, columns: &[Column]) -> Vec<String> {
    let mark = if summary.tail_sample_warning { "*" } else { "" };
    let mut line = vec![
        summary.cell.engine.clone(),
        summary.cell.case.clone(),
        summary.rounds.to_string(),
        format!("{}{mark}", summary.requests),
        summary.failed.to_string(),
    ];
    for column in columns {
        line.push(median_with_range(summary, column.figure));
    }
    line
}

/// Such as `2.000 (1.000-9.000)`. A single round has no range.
fn median_with_range(summary: &Summary, name: &str) -> String {
    let median = figure(summary.median(name));
    match summary.figures.get(name) {
        Some(range) if summary.rounds > 1 => {
            let min = figure(Some(range.min));
            let max = figure(Some(range.max));
            format!("{median} ({min}-{max})")
        }
        _ => median,
    }
}

fn load_notes(study: &Study, summaries: &[Summary]) -> Vec<String> {
    let mut notes = Vec::new();
    if summaries.iter().any(|summary| summary.rounds > 1) {
        notes.push(ABOUT_RANGES.into());
    }
    if summaries.iter().any(|summary| summary.tail_sample_warning) {
        notes.push(format!(
            "* A round completed fewer than {SMALL_TAIL} requests, so its tail rests on very few."
        ));
    }
    notes.extend(failure_notes(study));
    for missing in &study.missing {
        notes.push(format!("Missing: {missing}"));
    }
    notes
}

/// Requests that failed with the same error, in the same arm and case, share one note.
fn failure_notes(study: &Study) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for request in &study.failed_requests {
        let key = (&request.engine, &request.case, &request.error);
        *counts.entry(key).or_default() += 1;
    }

    let mut notes = Vec::new();
    for ((arm, case, error), count) in counts {
        let mut note = format!("Failed: {arm} {case}: {error}");
        if count > 1 {
            note += &format!(" ({count} times)");
        }
        notes.push(note);
    }
    notes
}

/// A column for each pair of limits on TTFT and TPOT.
fn goodput(summaries: &[Summary]) -> Section {
    // The figures' names hold the limits, as in `pass_fraction_ttft1s_tpot50ms`.
    let names = summaries.iter().flat_map(|summary| summary.figures.keys());
    let all_limits: BTreeSet<&str> = names
        .filter_map(|name| name.strip_prefix("pass_fraction_"))
        .collect();
    if all_limits.is_empty() {
        return Section::default();
    }

    let mut section = Section::with_header(&["arm", "case"]);
    for limits in &all_limits {
        section.header.push(goodput_heading(limits));
    }
    for summary in summaries {
        let mut line = vec![summary.cell.engine.clone(), summary.cell.case.clone()];
        for limits in &all_limits {
            line.push(goodput_cell(summary, limits));
        }
        section.rows.push(line);
    }
    section.notes.push(ABOUT_GOODPUT.into());
    section
}

/// Turns `ttft1s_tpot50ms` into `TTFT 1 s, TPOT 50 ms`.
fn goodput_heading(limits: &str) -> String {
    limits
        .replace("ttft", "TTFT ")
        .replace("s_tpot", " s, TPOT ")
        .replace("ms", " ms")
}

fn goodput_cell(summary: &Summary, limits: &str) -> String {
    let rate = summary.median(&format!("goodput_{limits}_rps"));
    let share = summary.median(&format!("pass_fraction_{limits}"));
    let share = percent(share.as_ref());
    or_nothing(rate.map(|rate| format!("{rate:.3} ({share})")))
}

/// A line and a finding for each probe of the prefix cache.
fn probes(probes: &[Probe]) -> Section {
    let mut section = Section::with_header(&[
        "arm",
        "prompt tokens",
        "cold TTFT s",
        "repeat TTFT s",
        "gain",
        "cache hits",
        "decode tok/s",
        "right",
        "agree",
    ]);
    for probe in probes {
        section.rows.push(probe_line(probe));
        section.notes.push(format!(
            "{} at {}: {}.",
            probe.engine, probe.context_tokens, probe.finding
        ));
    }
    section
}

fn probe_line(probe: &Probe) -> Vec<String> {
    let prompt_tokens = probe.cold.prompt_tokens.unwrap_or(probe.context_tokens);
    let cold_is_right = or_nothing(probe.cold.correct.map(yes_or_no));
    let repeat_is_right = or_nothing(probe.repeat.correct.map(yes_or_no));
    vec![
        probe.engine.clone(),
        prompt_tokens.to_string(),
        figure(Some(probe.cold.ttft_s)),
        figure(Some(probe.repeat.ttft_s)),
        format!("{:.2}x", probe.ttft_gain),
        or_nothing(probe.cache_hits),
        figure(probe.repeat.decode_tok_s),
        format!("{cold_is_right}, {repeat_is_right}"),
        yes_or_no(probe.same_output).into(),
    ]
}

/// The rows of imported reference tables that match one of the study's arms.
fn references(study: &Study, all: &Studies) -> Section {
    let mut section = Section::with_header(&REFERENCE_COLUMNS);
    for reference in all.references_for(study) {
        let cells = REFERENCE_COLUMNS.map(|name| reference_cell(&reference.0[name]));
        section.rows.push(cells.into());
    }
    if !section.rows.is_empty() {
        section.notes.push(ABOUT_REFERENCES.into());
    }
    section
}

fn reference_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
