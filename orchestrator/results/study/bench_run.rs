//! Reads a run file of `llm-inference-bench`, in which each cell is one round.

use serde_json::Value;

use super::{Cell, FailedRequest, Round, Setting, Study};
use crate::input::tabular::json::each_object;
use crate::input::tabular::{Fields, collect};

/// Each figure's name, its key in the file, and the factor between their units.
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
const OF_THE_GPUS: [(&str, &str); 3] = [
    ("gpu_power_w", "power_total_avg_w"),
    ("gpu_utilisation_percent", "gpu_util_avg_pct"),
    ("gpu_temperature_max_c", "temp_max_c"),
];

pub fn read(mut file: Value) -> Result<Study, String> {
    let text = |key: &str| {
        file[key]
            .as_str()
            .or(file["metadata"][key].as_str())
            .map(String::from)
    };
    let arm = Setting {
        name: text("engine").unwrap_or_else(|| "unknown".into()),
        software: text("engine"),
        model: text("model"),
        gpu: text("gpu_model"),
        gpu_count: file["gpu_count"]
            .as_u64()
            .and_then(|count| count.try_into().ok()),
        driver: text("driver"),
        ..Setting::default()
    };
    let mut cells = Vec::new();
    for (key, stage) in [("results", "sustained"), ("burst_results", "burst")] {
        each_object(
            file[key].take(),
            key,
            collect(&mut cells, |fields| round(fields, &arm.name, stage)),
        )?;
    }
    let (rounds, failures): (_, Vec<_>) = cells.into_iter().unzip();
    Ok(Study {
        arms: vec![arm],
        rounds,
        failed_requests: failures.into_iter().flatten().collect(),
        ..Study::default()
    })
}

fn round(
    mut fields: Fields,
    engine: &str,
    stage: &str,
) -> Result<(Round, Option<FailedRequest>), String> {
    let (context, load) = (
        fields.count("context_tokens")?.unwrap_or(0),
        fields
            .count("concurrency")?
            .ok_or("it has no `concurrency`")?,
    );
    let mut length = |key| {
        Ok::<_, String>(
            fields
                .number(key)?
                .filter(|length| *length > 0.0)
                .map(|length| length.round() as u32),
        )
    };
    let (input_len, output_len) = (length("input_seq_len_avg")?, length("output_seq_len_avg")?);
    let case = format!("{stage}-ctx{context}-c{load}");
    let cell = Cell {
        engine: engine.into(),
        stage: stage.into(),
        case,
        concurrency: Some(load),
        input_len,
        output_len,
    };
    let (completed, failed) = (
        fields.count("num_completed")?.unwrap_or(0),
        fields.count("num_errors")?.unwrap_or(0),
    );
    let requests = fields
        .count("request_count")?
        .unwrap_or(0)
        .max(completed.saturating_add(failed));
    let mut round = Round {
        cell,
        requests,
        completed,
        failed,
        ..Round::default()
    };
    // The tool writes 0 for what it did not measure.
    let mut add = |name: &str, value: Option<f64>| {
        round.figures.extend(
            value
                .filter(|value| *value > 0.0)
                .map(|value| (name.into(), value)),
        )
    };
    for (name, key, factor) in FIGURES {
        add(name, fields.number(key)?.map(|value| value * factor));
    }
    let mut hardware = fields.nested("hardware_summary");
    for (name, key) in OF_THE_GPUS {
        add(name, hardware.number(key)?);
    }
    let efficiency = round
        .figures
        .get("output_tok_s")
        .zip(round.figures.get("gpu_power_w"))
        .map(|(rate, power)| rate / power);
    round
        .figures
        .extend(efficiency.map(|tokens| ("tokens_per_joule".into(), tokens)));
    let error = fields
        .text("failure_reason")?
        .or(fields.text("timeout_reason")?)
        .or((failed > 0).then(|| format!("{failed} request(s) failed")));
    let failure = error.map(|error| FailedRequest {
        engine: engine.into(),
        case: round.cell.case.clone(),
        error,
    });
    Ok((round, failure))
}
