//! Writes result rows as JSON Lines, CSV or Parquet.

use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

use super::columns::RESULTS;
use super::parquet;
use crate::input::tabular::{Record, csv};
use crate::results::report::Row;

/// A format that rows can be exported in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
    Parquet,
}

impl Format {
    /// The format that a file's extension names, in any case.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        let ignore_case = true;
        Self::from_str(extension, ignore_case).ok()
    }
}

/// Writes the rows as they are: nothing is masked or sorted.
pub fn export(rows: &[Row], format: Format, out: &mut (dyn Write + Send)) -> io::Result<()> {
    match format {
        Format::Jsonl => {
            for row in rows {
                serde_json::to_writer(&mut *out, row)?;
                writeln!(out)?;
            }
            Ok(())
        }
        Format::Csv => {
            let header = RESULTS.iter().map(|(name, ..)| *name);
            let lines = rows.iter().map(|row| to_record(row).into_values());
            csv::write(header, lines, out)
        }
        Format::Parquet => parquet::write(RESULTS, rows.iter().map(to_record), out),
    }
}

/// A struct's fields by name, in the order in which it declares them.
pub(super) fn to_record(row: &impl Serialize) -> Record {
    match serde_json::to_value(row) {
        Ok(Value::Object(record)) => record,
        _ => unreachable!("a row is a struct of plain data"),
    }
}
