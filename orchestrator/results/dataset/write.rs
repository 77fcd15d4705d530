//! Writes result rows in each format.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::columns::RESULTS;
use super::parquet;
use crate::input::tabular::{Record, csv};
use crate::results::report::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        clap::ValueEnum::from_str(path.extension()?.to_str()?, true).ok()
    }
}

pub fn export(rows: &[Row], format: Format, out: &mut (dyn Write + Send)) -> io::Result<()> {
    match format {
        Format::Jsonl => rows.iter().try_for_each(|row| {
            serde_json::to_writer(&mut *out, row)?;
            writeln!(out)
        }),
        Format::Csv => csv::write(
            RESULTS.iter().map(|(name, ..)| *name),
            rows.iter().map(|row| record(row).into_values()),
            out,
        ),
        Format::Parquet => parquet::write(RESULTS, rows.iter().map(record), out),
    }
}

pub(super) fn record(row: &impl Serialize) -> Record {
    match serde_json::to_value(row) {
        Ok(Value::Object(record)) => record,
        _ => unreachable!("a row is a struct of plain data"),
    }
}
