//! The public table of serving figures: its 16 columns, read from other people and written for a study.

use std::io::{self, Write};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Setting, Study};
use crate::input::tabular::Type::*;
use crate::input::tabular::csv::Table;
use crate::input::tabular::{self, Column, Fields, Record};

/// The column that tells this table from others.
pub const MARK: &str = "Tokens_per_sec";

#[rustfmt::skip]
const COLUMNS: [Column; 16] = [
    ("Model", Text, ""), ("Size", Text, ""), ("Precision", Text, ""), ("GPU_Type", Text, ""), ("Num_GPUs", Count, ""),
    ("Serving_Engine", Text, ""), ("Concurrency", Count, ""), (MARK, Number, ""), ("TTFT_ms", Number, ""),
    ("TPOT_ms", Number, ""), ("Prompt_Tokens", Count, ""), ("Output_Tokens", Count, ""), ("Context_Window", Count, ""),
    ("Quantization", Text, ""), ("Source_URL", Text, ""), ("Source_Notes", Text, ""),
];

static SIZE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|[^a-z0-9.])((?:[0-9]+x)?[0-9]+(?:\.[0-9]+)?[bm])\b").unwrap()
});
/// Runs of letters and of digits, so that `Qwen2.5` and `Qwen-2.5` are alike and `Llama-3` and `Llama-3.1` are not.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[a-z]+|[0-9]+(?:\.[0-9]+)*").unwrap());

/// One row. An empty cell is null.
#[derive(Clone, Debug, Serialize)]
pub struct Reference(pub Record);

pub fn read(text: &str) -> Result<Vec<Reference>, String> {
    let read_row =
        |mut fields: Fields| match COLUMNS.iter().take(8).find(|(name, ..)| !fields.has(name)) {
            Some((name, ..)) => Err(format!("the table has no column `{name}`")),
            None => match fields.record(&COLUMNS)? {
                row if row["GPU_Type"].is_null() && row["Serving_Engine"].is_null() => {
                    Err("it names no GPU and no engine; if it is a total, remove it".into())
                }
                row => Ok(Reference(row)),
            },
        };
    let mut rows = Vec::new();
    Table::find(text, MARK)
        .ok_or("it has no header")?
        .read(tabular::collect(&mut rows, read_row))?;
    if rows.is_empty() {
        Err("it has no rows".into())
    } else {
        Ok(rows)
    }
}

pub fn write(rows: &[Reference], out: impl Write) -> io::Result<()> {
    tabular::csv::write(
        COLUMNS.map(|(name, ..)| name),
        rows.iter().map(|row| row.0.values().cloned()),
        out,
    )
}

impl Reference {
    /// Whether it is for the same model and size, GPU and engine. What either leaves unsaid does not match.
    pub fn matches(&self, arm: &Setting) -> bool {
        let words = |text: &str| {
            WORD.find_iter(&text.to_lowercase())
                .map(|word| word.as_str().to_owned())
                .collect::<Vec<_>>()
        };
        // An aside in brackets and the GPU's maker are left out.
        let ours = |column: &str| {
            words(
                self.0[column]
                    .as_str()
                    .unwrap_or_default()
                    .split('(')
                    .next()
                    .unwrap_or_default(),
            )
        };
        let names = |theirs: &Option<String>, part: &[String]| {
            !part.is_empty()
                && words(theirs.as_deref().unwrap_or_default())
                    .windows(part.len())
                    .any(|window| window == part)
        };
        let gpu: Vec<_> = ours("GPU_Type")
            .into_iter()
            .skip_while(|word| ["nvidia", "amd", "intel"].contains(&word.as_str()))
            .collect();
        let size = ours("Size");
        names(&arm.model, &ours("Model"))
            && (size.is_empty() || names(&arm.model, &size))
            && names(&arm.gpu, &gpu)
            && names(&arm.software, &ours("Serving_Engine"))
    }

    /// A row for each of a study's cells, from the medians of its rounds.
    pub fn of(study: &Study) -> Vec<Self> {
        let row = |summary: &super::Summary| {
            let (cell, unknown) = (summary.cell, Setting::default());
            let arm = study
                .arms
                .iter()
                .find(|arm| arm.name == cell.engine)
                .unwrap_or(&unknown);
            let size = arm
                .model
                .as_ref()
                .and_then(|model| Some(SIZE.captures(model)?[1].to_uppercase()));
            let notes = format!(
                "{}: {}, {}; medians of {} round(s); TTFT is the median request's",
                study.id, cell.engine, cell.case, summary.rounds
            );
            let ttft_ms = summary.median("ttft_p50_s").map(|seconds| seconds * 1000.0);
            #[rustfmt::skip]
            let cells = [
                json!(arm.model), json!(size), json!(arm.precision), json!(arm.gpu), json!(arm.gpu_count),
                json!(arm.software.as_ref().unwrap_or(&cell.engine)), json!(cell.concurrency),
                json!(summary.median("output_tok_s")), json!(ttft_ms), json!(summary.median("mean_request_tpot_ms")),
                json!(cell.input_len), json!(cell.output_len), json!(arm.context_window), json!(arm.quantization),
                Value::Null, json!(notes),
            ];
            Self(
                COLUMNS
                    .iter()
                    .map(|(name, ..)| name.to_string())
                    .zip(cells)
                    .collect(),
            )
        };
        study.summaries().iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_matches_only_its_own_model_size_gpu_and_engine() {
        let header = COLUMNS.map(|(name, ..)| name).join(",");
        let row = &read(&format!(
            "{header}\nLlama-3.1,8B,,NVIDIA H100,1,vLLM (v1),,9.5,,,,,,,,"
        ))
        .unwrap()[0];
        assert_eq!(
            (&row.0["Concurrency"], &row.0[MARK]),
            (&Value::Null, &json!(9.5))
        );
        assert!(
            read(&format!("{header}\nTotal,,,,5,,,9.5,,,,,,,,"))
                .unwrap_err()
                .starts_with("line 2: it names no GPU")
        );
        let matches = |[model, gpu, software]: [&str; 3]| {
            row.matches(&Setting {
                model: Some(model.into()),
                gpu: Some(gpu.into()),
                software: Some(software.into()),
                ..Setting::default()
            })
        };
        let same = [
            "meta-llama/Llama-3.1-8B-Instruct",
            "NVIDIA H100 80GB HBM3",
            "vllm",
        ];
        assert!(matches(same));
        for (at, other) in [
            (0, "Llama-3-8B"),
            (0, "Llama-3.1-70B"),
            (1, "NVIDIA H200"),
            (1, ""),
            (2, "sglang"),
        ] {
            let mut setting = same;
            setting[at] = other;
            assert!(!matches(setting), "{other}");
        }
    }
}
