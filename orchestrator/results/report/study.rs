//! Studies as tables and notes, for the terminal and for the page.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::style::{Section, Style};
use super::table::{figure, or_nothing, paragraphs, percent};
use crate::results::study::probe::Probe;
use crate::results::study::{SMALL_TAIL, Studies, Study, Summary};

/// A column shows the first of its figures that the study has.
const COLUMNS: [&[(&str, &str)]; 5] = [
    &[("output_tok_s", "tok/s")],
    &[
        ("ttft_p95_s", "TTFT p95 s"),
        ("ttft_p99_s", "TTFT p99 s"),
        ("ttft_mean_s", "TTFT mean s"),
    ],
    &[("mean_request_tpot_ms", "TPOT mean ms")],
    &[("e2e_p95_s", "E2E p95 s"), ("e2e_p99_s", "E2E p99 s")],
    &[("tokens_per_joule", "tok/J")],
];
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

pub fn text(all: &Studies, style: Style) -> String {
    let describe = |study: &Study| {
        let sections = sections(study, all)
            .into_iter()
            .map(|section| style.section(section));
        paragraphs([style.heading(&title(study))].into_iter().chain(sections))
    };
    match all.studies.len() {
        0 => format!(
            "There is no study yet, and {} reference row(s). `evalk study run` or `evalk import` makes one.\n",
            all.references.len()
        ),
        _ => paragraphs(all.studies.iter().map(describe)),
    }
}

pub fn json(all: &Studies) -> Value {
    let each = |part: fn(&Study) -> Value| -> Vec<Value> {
        let marked = |study: &Study| {
            let Value::Array(mut entries) = part(study) else {
                return Vec::new();
            };
            entries
                .iter_mut()
                .filter(|entry| entry.is_object())
                .for_each(|entry| entry["study"] = study.id.clone().into());
            entries
        };
        all.studies.iter().flat_map(marked).collect()
    };
    let about = |study: &Study| json!({"id": study.id, "imported": study.is_imported, "arms": study.arms, "references": all.references_for(study)});
    json!({
        "studies": all.studies.iter().map(about).collect::<Vec<_>>(),
        "summary": each(|study| json!(study.summaries())),
        "rounds": each(|study| json!(study.rounds)),
        "missing": each(|study| json!(study.missing)),
        "failed_requests": each(|study| json!(study.failed_requests)),
        "probes": each(|study| json!(study.probes)),
        "references": all.references,
    })
}

pub(super) fn title(study: &Study) -> String {
    format!(
        "Study {}{}",
        study.id,
        if study.is_imported { " (imported)" } else { "" }
    )
}

/// The name and the heading of the figure for each column that has any.
pub(super) fn columns(summaries: &[Summary]) -> [Option<(&'static str, &'static str)>; 5] {
    COLUMNS.map(|choices| {
        choices.iter().copied().find(|(name, _)| {
            summaries
                .iter()
                .any(|summary| summary.figures.contains_key(name))
        })
    })
}

pub(super) fn sections(study: &Study, all: &Studies) -> Vec<Section> {
    let summaries = study.summaries();
    let sections = [
        loads(study, &summaries),
        goodput(&summaries),
        probes(&study.probes),
        references(study, all),
    ];
    sections
        .into_iter()
        .filter(|section| !section.rows.is_empty() || !section.notes.is_empty())
        .collect()
}

fn loads(study: &Study, summaries: &[Summary]) -> Section {
    let columns: Vec<_> = columns(summaries).into_iter().flatten().collect();
    let row = |summary: &Summary| {
        let range = |(name, _): &(&str, _)| match summary.figures.get(name) {
            Some(range) if summary.rounds > 1 => {
                format!(
                    "{} ({}-{})",
                    figure(Some(range.median)),
                    figure(Some(range.min)),
                    figure(Some(range.max))
                )
            }
            range => figure(range.map(|range| range.median)),
        };
        let requests = format!(
            "{}{}",
            summary.requests,
            if summary.tail_sample_warning { "*" } else { "" }
        );
        let counts = [
            summary.rounds.to_string(),
            requests,
            summary.failed.to_string(),
        ];
        [summary.cell.engine.clone(), summary.cell.case.clone()]
            .into_iter()
            .chain(counts)
            .chain(columns.iter().map(range))
            .collect()
    };
    let mut notes = Vec::new();
    if summaries.iter().any(|summary| summary.rounds > 1) {
        notes.push(
            "Each figure is the median of the rounds' own, with their minimum and maximum.".into(),
        );
    }
    if summaries.iter().any(|summary| summary.tail_sample_warning) {
        notes.push(format!(
            "* A round completed fewer than {SMALL_TAIL} requests, so its tail rests on very few."
        ));
    }
    let mut failures = BTreeMap::<_, usize>::new();
    study.failed_requests.iter().for_each(|failed| {
        *failures
            .entry((&failed.engine, &failed.case, &failed.error))
            .or_default() += 1
    });
    notes.extend(failures.iter().map(|((arm, case, error), count)| {
        format!(
            "Failed: {arm} {case}: {error}{}",
            if *count > 1 {
                format!(" ({count} times)")
            } else {
                String::new()
            }
        )
    }));
    notes.extend(
        study
            .missing
            .iter()
            .map(|missing| format!("Missing: {missing}")),
    );
    let header = ["arm", "case", "rounds", "requests", "failed"]
        .into_iter()
        .chain(columns.iter().map(|(_, heading)| *heading));
    Section {
        header: header.map(String::from).collect(),
        rows: summaries.iter().map(row).collect(),
        notes,
    }
}

fn goodput(summaries: &[Summary]) -> Section {
    let names = summaries.iter().flat_map(|summary| summary.figures.keys());
    let limits: BTreeSet<_> = names
        .filter_map(|name| name.strip_prefix("pass_fraction_"))
        .collect();
    if limits.is_empty() {
        return Section::default();
    }
    let row = |summary: &Summary| {
        let cell = |limit| {
            let (rate, share) = (
                summary.median(&format!("goodput_{limit}_rps")),
                summary.median(&format!("pass_fraction_{limit}")),
            );
            or_nothing(rate.map(|rate| format!("{rate:.3} ({})", percent(share.as_ref()))))
        };
        [summary.cell.engine.clone(), summary.cell.case.clone()]
            .into_iter()
            .chain(limits.iter().map(cell))
            .collect()
    };
    let headings = limits.iter().map(|limit| {
        limit
            .replace("ttft", "TTFT ")
            .replace("s_tpot", " s, TPOT ")
            .replace("ms", " ms")
    });
    Section {
        header: ["arm".into(), "case".into()].into_iter().chain(headings).collect(),
        rows: summaries.iter().map(row).collect(),
        notes: vec![
            "Goodput: the requests a second that met both limits, and their share of all that were sent.".into(),
        ],
    }
}

fn probes(probes: &[Probe]) -> Section {
    let yes = |holds: Option<bool>| or_nothing(holds.map(|holds| if holds { "yes" } else { "no" }));
    let row = |probe: &Probe| {
        let Probe {
            engine,
            cold,
            repeat,
            ..
        } = probe;
        vec![
            engine.clone(),
            cold.prompt_tokens
                .unwrap_or(probe.context_tokens)
                .to_string(),
            figure(Some(cold.ttft_s)),
            figure(Some(repeat.ttft_s)),
            format!("{:.2}x", probe.ttft_gain),
            or_nothing(probe.cache_hits),
            figure(repeat.decode_tok_s),
            format!("{}, {}", yes(cold.correct), yes(repeat.correct)),
            yes(Some(probe.same_output)),
        ]
    };
    let header = [
        "arm",
        "prompt tokens",
        "cold TTFT s",
        "repeat TTFT s",
        "gain",
        "cache hits",
        "decode tok/s",
        "right",
        "agree",
    ];
    Section {
        header: header.map(String::from).into(),
        rows: probes.iter().map(row).collect(),
        notes: probes
            .iter()
            .map(|probe| {
                format!(
                    "{} at {}: {}.",
                    probe.engine, probe.context_tokens, probe.finding
                )
            })
            .collect(),
    }
}

fn references(study: &Study, all: &Studies) -> Section {
    let cell = |value: &Value| {
        value.as_str().map_or_else(
            || {
                if value.is_null() {
                    String::new()
                } else {
                    value.to_string()
                }
            },
            String::from,
        )
    };
    let rows: Vec<Vec<_>> = all
        .references_for(study)
        .iter()
        .map(|row| {
            REFERENCE_COLUMNS
                .iter()
                .map(|name| cell(&row.0[*name]))
                .collect()
        })
        .collect();
    let caption = "Other people's figures for the same model, GPU and engine. Their loads and builds differ: they are context, not a baseline.";
    Section {
        header: REFERENCE_COLUMNS.map(String::from).into(),
        notes: rows.iter().take(1).map(|_| caption.into()).collect(),
        rows,
    }
}
