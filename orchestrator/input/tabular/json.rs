//! Rows in JSON Lines, in a JSON list, or in a JSON object keyed by task.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::fields::DecimalMark;
use super::{Fields, Sink};
use crate::foundation::python_json;

/// The text, less what Python writes that JSON does not allow.
pub fn mended(text: &str) -> Cow<'_, str> {
    let is_valid = Deserializer::from_str(text)
        .into_iter::<IgnoredAny>()
        .all(|value| value.is_ok());
    // Skipping over a string does not look at its escapes.
    if is_valid && !text.contains("\\udc") && !text.contains("\\uDC") {
        text.into()
    } else {
        python_json::strict(text)
    }
}

pub fn read(text: &str, mut sink: impl Sink) -> Result<(), String> {
    let text = &*mended(text);
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let rows = match values.next() {
            None if text.trim().is_empty() => return Err("it is empty".into()),
            None => return Ok(()),
            Some(Ok(value)) => rows(value, line),
            Some(Err(error)) if error.is_eof() => {
                return Err(format!("line {line}: its JSON is cut short"));
            }
            Some(Err(error)) if error.to_string().starts_with("recursion limit") => {
                return Err(format!(
                    "line {line}: it is nested deeper than the limit of 128 levels"
                ));
            }
            Some(Err(error)) if text[start..].starts_with('{') && error.line() <= line + 1 => {
                return Err(format!("line {line}: it is not valid JSON"));
            }
            Some(Err(error)) => {
                return Err(format!(
                    "line {}: it is not valid JSON at column {}",
                    error.line(),
                    error.column()
                ));
            }
        };
        rows.into_iter()
            .try_for_each(|(place, row)| hand_over(&place, row, &mut sink))?;
    }
}

/// The rows in a list that a file has under `name`, if it has one.
pub fn each_object(list: Value, name: &str, mut sink: impl Sink) -> Result<(), String> {
    match list {
        Value::Null => Ok(()),
        Value::Array(rows) => (1..).zip(rows).try_for_each(|(number, row)| {
            hand_over(&format!("entry {number} of `{name}`"), row, &mut sink)
        }),
        _ => Err(format!("`{name}` must be a list")),
    }
}

fn hand_over(place: &str, row: Value, sink: &mut impl Sink) -> Result<(), String> {
    let Value::Object(fields) = row else {
        return Err(format!("{place}: it is not a JSON object"));
    };
    sink(place, Fields::new(fields, DecimalMark::Point))
}

/// The rows in one top-level value, each with the words that an error names it by.
fn rows(value: Value, line: usize) -> Vec<(String, Value)> {
    match value {
        Value::Array(rows) => (1..)
            .zip(rows)
            .map(|(number, row)| (format!("row {number}"), row))
            .collect(),
        Value::Object(by_id) if !by_id.is_empty() && by_id.values().all(Value::is_object) => {
            let named = |(id, mut row): (String, Value)| {
                let place = format!("`{}`", crate::foundation::text::one_line(&id, 60));
                row.as_object_mut()
                    .map(|fields| fields.entry("instance_id").or_insert(id.into()));
                (place, row)
            };
            by_id.into_iter().map(named).collect()
        }
        row => vec![(format!("line {line}"), row)],
    }
}
