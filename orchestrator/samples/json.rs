//! Patches in JSON Lines.

use serde_json::Value;

use super::{Sample, record};

pub fn read(text: &str) -> Result<Vec<Sample>, String> {
    let mut samples = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let sample = match serde_json::from_str(line) {
            Ok(Value::Object(fields)) => record::sample(fields),
            Ok(_) => Err("it is not a JSON object".into()),
            Err(error) if error.is_eof() => Err("its JSON is cut short".into()),
            Err(error) => Err(format!("it is not valid JSON at column {}", error.column())),
        };
        samples.push(sample.map_err(|problem| format!("line {number}: {problem}"))?);
    }
    if samples.is_empty() { Err("it is empty".into()) } else { Ok(samples) }
}
