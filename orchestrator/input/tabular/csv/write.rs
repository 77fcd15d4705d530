//! Writes rows as CSV that is safe to open in a spreadsheet.

use std::io::{self, Write};

use serde_json::Value;

use super::formula;

/// Null is written as an empty cell, and a list as JSON.
pub fn write<'h>(
    header: impl IntoIterator<Item = &'h str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>,
    out: impl Write,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(header).map_err(io_error)?;
    for row in rows {
        let cells = row.into_iter().map(cell);
        writer.write_record(cells).map_err(io_error)?;
    }
    writer.flush()
}

fn cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => formula::escape(&text),
        other => other.to_string(),
    }
}

/// The csv crate's own conversion loses the error's kind, which callers need to see a broken pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
