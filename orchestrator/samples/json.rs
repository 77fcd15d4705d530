//! Patches in JSON Lines, in a JSON list, or in a JSON object keyed by task.

use serde_json::Value;

use super::{Record, record};

pub fn read(text: &str) -> Result<Vec<Record>, String> {
    read_strictly(text).or_else(|_| read_strictly(&crate::python_json::strict(text)))
}

fn read_strictly(text: &str) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let rows = match values.next() {
            None if records.is_empty() => return Err("it is empty".into()),
            None => return Ok(records),
            Some(Ok(value)) => rows(value, line),
            Some(Err(error)) if error.is_eof() => return Err(format!("line {line}: its JSON is cut short")),
            Some(Err(error)) if text[start..].starts_with('{') && error.line() <= line + 1 => {
                return Err(format!("line {line}: it is not valid JSON"));
            }
            Some(Err(error)) => {
                return Err(format!("line {}: it is not valid JSON at column {}", error.line(), error.column()));
            }
        };
        for (place, row) in rows {
            let Value::Object(fields) = row else { return Err(format!("{place}: it is not a JSON object")) };
            records.push(record::read(fields).map_err(|problem| format!("{place}: {problem}"))?);
        }
    }
}

/// The rows in one top-level value, each with the words that an error names it by.
fn rows(value: Value, line: usize) -> Vec<(String, Value)> {
    match value {
        Value::Array(rows) => (1..).zip(rows).map(|(number, row)| (format!("row {number}"), row)).collect(),
        Value::Object(by_id) if !by_id.is_empty() && by_id.values().all(Value::is_object) => {
            let named = |(id, mut row): (String, Value)| {
                let place = format!("`{}`", crate::text::one_line(&id, 60));
                row.as_object_mut().map(|fields| fields.entry("instance_id").or_insert(id.into()));
                (place, row)
            };
            by_id.into_iter().map(named).collect()
        }
        row => vec![(format!("line {line}"), row)],
    }
}
