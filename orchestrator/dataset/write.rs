//! Writes result rows in each format.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::columns::RESULTS;
use super::{Record, parquet};
use crate::report::Row;
use crate::tabular::csv::defused;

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
        Format::Csv => {
            csv(RESULTS.iter().map(|(name, ..)| *name), rows.iter().map(|row| record(row).into_values()), out)
        }
        Format::Parquet => parquet::write(RESULTS, rows.iter().map(record), out),
    }
}

/// Null is an empty cell, and a list is JSON.
pub fn csv<'h>(
    header: impl IntoIterator<Item = &'h str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>,
    out: impl Write,
) -> io::Result<()> {
    let cell = |value| match value {
        Value::Null => String::new(),
        Value::String(text) => defused(&text),
        other => other.to_string(),
    };
    // The writer's own error would hide that the reader of a pipe has gone.
    let plain = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(header).map_err(plain)?;
    rows.into_iter().try_for_each(|row| writer.write_record(row.into_iter().map(cell))).map_err(plain)?;
    writer.flush()
}

pub(super) fn record(row: &impl Serialize) -> Record {
    match serde_json::to_value(row) {
        Ok(Value::Object(record)) => record,
        _ => unreachable!("a row is a struct of plain data"),
    }
}
