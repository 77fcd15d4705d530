//! The public table of serving figures, with its 16 columns.
//!
//! This file reads and writes it as CSV. [`matching`] says which of other people's rows to show
//! beside a study, and [`from_study`] turns a study into rows.

mod from_study;
mod matching;

use std::io::{self, Write};

use serde::Serialize;

use crate::input::tabular::csv::{self, Table};
use crate::input::tabular::{Column, Fields, Record, Type, collect};

/// The column that tells this table from others.
pub const MARK: &str = "Tokens_per_sec";

/// No card describes these, so their meanings are empty.
const COLUMNS: [Column; 16] = [
    ("Model", Type::Text, ""),
    ("Size", Type::Text, ""),
    ("Precision", Type::Text, ""),
    ("GPU_Type", Type::Text, ""),
    ("Num_GPUs", Type::Count, ""),
    ("Serving_Engine", Type::Text, ""),
    ("Concurrency", Type::Count, ""),
    (MARK, Type::Number, ""),
    ("TTFT_ms", Type::Number, ""),
    ("TPOT_ms", Type::Number, ""),
    ("Prompt_Tokens", Type::Count, ""),
    ("Output_Tokens", Type::Count, ""),
    ("Context_Window", Type::Count, ""),
    ("Quantization", Type::Text, ""),
    ("Source_URL", Type::Text, ""),
    ("Source_Notes", Type::Text, ""),
];

/// A table must have this many of the first columns. It may leave out the others.
const REQUIRED_COLUMNS: usize = 8;

/// One row, with all the columns in their order. An empty cell is null.
#[derive(Clone, Debug, Serialize)]
pub struct Reference(pub Record);

/// Reads a table from CSV.
pub fn read(text: &str) -> Result<Vec<Reference>, String> {
    let table = Table::find(text, MARK).ok_or("it has no header")?;
    let mut rows = Vec::new();
    table.read(collect(&mut rows, read_row))?;

    if rows.is_empty() {
        return Err("it has no rows".into());
    }
    Ok(rows)
}

fn read_row(mut fields: Fields) -> Result<Reference, String> {
    for (name, ..) in &COLUMNS[..REQUIRED_COLUMNS] {
        if !fields.has(name) {
            return Err(format!("the table has no column `{name}`"));
        }
    }

    let row = fields.record(&COLUMNS)?;
    if row["GPU_Type"].is_null() && row["Serving_Engine"].is_null() {
        return Err("it names no GPU and no engine; if it is a total, remove it".into());
    }
    Ok(Reference(row))
}

/// Writes a table as CSV.
pub fn write(rows: &[Reference], out: impl Write) -> io::Result<()> {
    let header = COLUMNS.map(|(name, ..)| name);
    let lines = rows.iter().map(|row| row.0.values().cloned());
    csv::write(header, lines, out)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::results::study::{Round, Setting, Study};

    const LLAMA_ON_H100: &str = "Llama-3.1,8B,,NVIDIA H100,1,vLLM (v1),,9.5,,,,,,,,";

    fn read_line(line: &str) -> Result<Reference, String> {
        let header = COLUMNS.map(|(name, ..)| name).join(",");
        Ok(read(&format!("{header}\n{line}"))?.remove(0))
    }

    fn setting(model: &str, gpu: &str, software: &str) -> Setting {
        Setting {
            model: Some(model.into()),
            gpu: Some(gpu.into()),
            software: Some(software.into()),
            ..Setting::default()
        }
    }

    #[test]
    fn an_empty_cell_is_null_and_a_total_is_refused() {
        let row = read_line(LLAMA_ON_H100).unwrap();
        assert_eq!(row.0["Concurrency"], Value::Null);
        assert_eq!(row.0[MARK], json!(9.5));

        let problem = read_line("Total,,,,5,,,9.5,,,,,,,,").unwrap_err();
        assert!(problem.starts_with("line 2: it names no GPU"), "{problem}");
    }

    #[test]
    fn a_row_matches_only_its_own_model_size_gpu_and_engine() {
        let row = read_line(LLAMA_ON_H100).unwrap();
        let model = "meta-llama/Llama-3.1-8B-Instruct";
        let gpu = "NVIDIA H100 80GB HBM3";
        assert!(row.matches(&setting(model, gpu, "vllm")));

        for other in [
            setting("Llama-3-8B", gpu, "vllm"),
            setting("Llama-3.1-70B", gpu, "vllm"),
            setting(model, "NVIDIA H200", "vllm"),
            setting(model, "", "vllm"),
            setting(model, gpu, "sglang"),
        ] {
            assert!(!row.matches(&other), "{other:?}");
        }
    }

    #[test]
    fn a_studys_row_has_every_column_in_order() {
        let study = Study {
            rounds: vec![Round::default()],
            ..Study::default()
        };
        let rows = Reference::of(&study);
        assert!(rows[0].0.keys().eq(COLUMNS.map(|(name, ..)| name)));
    }
}
