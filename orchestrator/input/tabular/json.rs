//! Reads rows from JSON Lines, from a JSON list, or from a JSON object keyed by task.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use super::number::DecimalMark;
use super::{Fields, Sink};
use crate::foundation::python_json;
use crate::foundation::text::one_line;

/// The text, with whatever Python writes that JSON does not allow mended. Valid JSON is not copied.
pub fn mended(text: &str) -> Cow<'_, str> {
    let is_valid = Deserializer::from_str(text)
        .into_iter::<IgnoredAny>()
        .all(|value| value.is_ok());
    // serde_json does not check the surrogates in a string that it only skips over.
    if is_valid && !text.contains("\\udc") && !text.contains("\\uDC") {
        text.into()
    } else {
        python_json::strict(text)
    }
}

/// Hands every row of a file to the sink. The file may hold any number of top-level values.
pub fn read(text: &str, mut sink: impl Sink) -> Result<(), String> {
    let text = mended(text);
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }

    let mut values = Deserializer::from_str(&text).into_iter::<Value>();
    let mut line = 1;
    let mut previous_start = 0;
    loop {
        // serde_json tells a value's offset, but not its line.
        let rest = text[values.byte_offset()..].trim_start();
        let start = text.len() - rest.len();
        line += text[previous_start..start].matches('\n').count();
        previous_start = start;

        match values.next() {
            Some(Ok(value)) => send_rows(value, line, &mut sink)?,
            Some(Err(error)) => return Err(describe(&error, rest, line)),
            None => return Ok(()),
        }
    }
}

/// Hands the rows of a list to the sink. `list` is what a file has under `name`, or null if it has
/// nothing there.
pub fn each_object(list: Value, name: &str, mut sink: impl Sink) -> Result<(), String> {
    let rows = match list {
        Value::Array(rows) => rows,
        Value::Null => return Ok(()),
        _ => return Err(format!("`{name}` must be a list")),
    };
    for (number, row) in (1..).zip(rows) {
        send_row(&format!("entry {number} of `{name}`"), row, &mut sink)?;
    }
    Ok(())
}

/// Words the error in a top-level value that starts on `line`. `rest` is the text from there on.
fn describe(error: &serde_json::Error, rest: &str, line: usize) -> String {
    if error.is_eof() {
        return format!("line {line}: its JSON is cut short");
    }
    if error.to_string().starts_with("recursion limit") {
        return format!("line {line}: it is nested deeper than the limit of 128 levels");
    }
    // In JSON Lines, the parser may notice a damaged row only on the line after it.
    if rest.starts_with('{') && error.line() <= line + 1 {
        return format!("line {line}: it is not valid JSON");
    }
    format!(
        "line {}: it is not valid JSON at column {}",
        error.line(),
        error.column()
    )
}

/// A top-level value is a list of rows, an object of rows by task, or one row.
fn send_rows(value: Value, line: usize, sink: &mut impl Sink) -> Result<(), String> {
    match value {
        Value::Array(rows) => {
            for (number, row) in (1..).zip(rows) {
                send_row(&format!("row {number}"), row, sink)?;
            }
        }
        Value::Object(rows) if is_keyed_by_task(&rows) => {
            for (id, mut row) in rows {
                let place = format!("`{}`", one_line(&id, 60));
                if let Value::Object(fields) = &mut row {
                    fields.entry("instance_id").or_insert(id.into());
                }
                send_row(&place, row, sink)?;
            }
        }
        row => send_row(&format!("line {line}"), row, sink)?,
    }
    Ok(())
}

fn is_keyed_by_task(object: &Map<String, Value>) -> bool {
    !object.is_empty() && object.values().all(Value::is_object)
}

fn send_row(place: &str, row: Value, sink: &mut impl Sink) -> Result<(), String> {
    let Value::Object(fields) = row else {
        return Err(format!("{place}: it is not a JSON object"));
    };
    sink(place, Fields::new(fields, DecimalMark::Point))
}
