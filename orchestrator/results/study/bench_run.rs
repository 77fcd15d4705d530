//! Reads a run file of `llm-inference-bench`, in which each cell is one round.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Cell, FailedRequest, Round, Setting, Study};
use crate::input::tabular::json::each_object;
use crate::input::tabular::{Fields, collect};

/// The file's lists of cells, each with the name of the stage that it becomes.
const STAGES: [(&str, &str); 2] = [("results", "sustained"), ("burst_results", "burst")];

/// Each figure's name, its key in the file, and the factor from the file's unit to the figure's.
const FIGURES: [(&str, &str, f64); 9] = [
    ("duration_s", "measurement_seconds", 1.0),
    ("output_tok_s", "aggregate_tps", 1.0),
    ("ttft_mean_s", "ttft_avg", 1.0),
    ("ttft_p50_s", "ttft_p50", 1.0),
    ("ttft_p90_s", "ttft_p90", 1.0),
    ("ttft_p99_s", "ttft_p99", 1.0),
    ("mean_request_tpot_ms", "inter_token_latency_avg", 1e3),
    ("e2e_p50_s", "request_latency_p50", 1.0),
    ("e2e_p99_s", "request_latency_p99", 1.0),
];

/// Each figure's name, and its key in a cell's `hardware_summary`.
const GPU_FIGURES: [(&str, &str); 3] = [
    ("gpu_power_w", "power_total_avg_w"),
    ("gpu_utilisation_percent", "gpu_util_avg_pct"),
    ("gpu_temperature_max_c", "temp_max_c"),
];

/// One entry of a list of cells.
struct Entry {
    round: Round,
    /// Why it failed, or why some of its requests did.
    error: Option<String>,
}

/// The study has one arm, and no id yet.
pub fn read(mut file: Value) -> Result<Study, String> {
    let arm = read_setting(&file);

    let mut entries = Vec::new();
    for (key, stage) in STAGES {
        let sink = collect(&mut entries, |fields| read_entry(fields, &arm.name, stage));
        each_object(file[key].take(), key, sink)?;
    }

    let mut study = Study {
        arms: vec![arm],
        ..Study::default()
    };
    for entry in entries {
        if let Some(error) = entry.error {
            let failed = FailedRequest::in_cell(&entry.round.cell, error);
            study.failed_requests.push(failed);
        }
        study.rounds.push(entry.round);
    }
    Ok(study)
}

fn read_setting(file: &Value) -> Setting {
    let engine = metadata(file, "engine");
    let gpu_count = file["gpu_count"].as_u64();
    Setting {
        name: engine.as_deref().unwrap_or("unknown").into(),
        software: engine,
        model: metadata(file, "model"),
        gpu: metadata(file, "gpu_model"),
        gpu_count: gpu_count.and_then(|count| count.try_into().ok()),
        driver: metadata(file, "driver"),
        ..Setting::default()
    }
}

/// A text at the top of the file, or else under its `metadata`.
fn metadata(file: &Value, key: &str) -> Option<String> {
    let text = file[key].as_str().or(file["metadata"][key].as_str());
    text.map(String::from)
}

fn read_entry(mut fields: Fields, engine: &str, stage: &str) -> Result<Entry, String> {
    let cell = read_cell(&mut fields, engine, stage)?;
    let completed = fields.count("num_completed")?.unwrap_or(0);
    let failed = fields.count("num_errors")?.unwrap_or(0);
    let requests = fields.count("request_count")?.unwrap_or(0);
    let mut round = Round {
        cell,
        requests: requests.max(completed.saturating_add(failed)),
        completed,
        failed,
        figures: read_figures(&mut fields)?,
    };
    round.add_tokens_per_joule();

    let failure_reason = fields.text("failure_reason")?;
    let timeout_reason = fields.text("timeout_reason")?;
    let mut error = failure_reason.or(timeout_reason);
    if error.is_none() && failed > 0 {
        error = Some(format!("{failed} request(s) failed"));
    }
    Ok(Entry { round, error })
}

fn read_cell(fields: &mut Fields, engine: &str, stage: &str) -> Result<Cell, String> {
    let context = fields.count("context_tokens")?.unwrap_or(0);
    let concurrency = fields.count("concurrency")?;
    let concurrency = concurrency.ok_or("it has no `concurrency`")?;
    let mean_input_len = measurement(fields, "input_seq_len_avg")?;
    let mean_output_len = measurement(fields, "output_seq_len_avg")?;
    Ok(Cell {
        engine: engine.into(),
        stage: stage.into(),
        case: format!("{stage}-ctx{context}-c{concurrency}"),
        concurrency: Some(concurrency),
        input_len: mean_input_len.map(|length| length.round() as u32),
        output_len: mean_output_len.map(|length| length.round() as u32),
    })
}

fn read_figures(fields: &mut Fields) -> Result<BTreeMap<String, f64>, String> {
    let mut figures = BTreeMap::new();
    for (name, key, factor) in FIGURES {
        if let Some(value) = measurement(fields, key)? {
            figures.insert(name.into(), value * factor);
        }
    }

    let mut hardware = fields.nested("hardware_summary");
    for (name, key) in GPU_FIGURES {
        if let Some(value) = measurement(&mut hardware, key)? {
            figures.insert(name.into(), value);
        }
    }
    Ok(figures)
}

/// A number above 0. The tool writes 0 for what it did not measure.
fn measurement(fields: &mut Fields, key: &str) -> Result<Option<f64>, String> {
    let number = fields.number(key)?;
    Ok(number.filter(|number| *number > 0.0))
}
