//! Turns a study into rows of the reference table, for `evalk study export`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::Reference;
use crate::results::study::{Setting, Study, Summary};

/// The size in a model's name, such as `7B`, `1.5b`, `135M` or `8x7B`.
static SIZE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|[^a-z0-9.])((?:[0-9]+x)?[0-9]+(?:\.[0-9]+)?[bm])\b").unwrap()
});

impl Reference {
    /// A row for each of a study's cells, from the medians of its rounds.
    pub fn of(study: &Study) -> Vec<Self> {
        let unknown = Setting::default();
        let mut rows = Vec::new();
        for summary in study.summaries() {
            let name = &summary.cell.engine;
            let arm = study.arms.iter().find(|arm| arm.name == *name);
            rows.push(row(&summary, arm.unwrap_or(&unknown)));
        }
        rows
    }
}

fn row(summary: &Summary, arm: &Setting) -> Reference {
    let cell = summary.cell;
    let ttft_s = summary.median("ttft_p50_s");
    let notes = format!(
        "{}: {}, {}; medians of {} round(s); TTFT is the median request's",
        summary.study, cell.engine, cell.case, summary.rounds
    );

    // In the order of the table's columns.
    let row = json!({
        "Model": arm.model,
        "Size": arm.model.as_deref().and_then(size_of_model),
        "Precision": arm.precision,
        "GPU_Type": arm.gpu,
        "Num_GPUs": arm.gpu_count,
        "Serving_Engine": arm.software.as_ref().unwrap_or(&cell.engine),
        "Concurrency": cell.concurrency,
        "Tokens_per_sec": summary.median("output_tok_s"),
        "TTFT_ms": ttft_s.map(|seconds| seconds * 1000.0),
        "TPOT_ms": summary.median("mean_request_tpot_ms"),
        "Prompt_Tokens": cell.input_len,
        "Output_Tokens": cell.output_len,
        "Context_Window": arm.context_window,
        "Quantization": arm.quantization,
        "Source_URL": null,
        "Source_Notes": notes,
    });
    let Value::Object(record) = row else {
        unreachable!("it was written as an object");
    };
    Reference(record)
}

fn size_of_model(model: &str) -> Option<String> {
    let found = SIZE.captures(model)?;
    Some(found[1].to_uppercase())
}
