//! One row's values, however its writer named and typed them.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::number::{self, DecimalMark};
use super::time;
use crate::foundation::text::one_line;

/// How much of a bad value an error quotes.
const QUOTE_WIDTH: usize = 40;

/// One row. A field is found by any spelling of its name, and reading it takes it out of the row.
pub struct Fields {
    by_normalised_name: BTreeMap<String, Field>,
    mark: DecimalMark,
}

struct Field {
    written_name: String,
    value: Value,
}

/// A name without its letter case and punctuation, so that `Sample Index`, `sampleIndex` and
/// `sample_index` are equal.
pub fn normalised(key: &str) -> String {
    key.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Fields {
    pub fn new(values: impl IntoIterator<Item = (String, Value)>, mark: DecimalMark) -> Self {
        let mut by_normalised_name = BTreeMap::new();
        for (written_name, value) in values {
            let key = normalised(&written_name);
            by_normalised_name.insert(
                key,
                Field {
                    written_name,
                    value,
                },
            );
        }
        Self {
            by_normalised_name,
            mark,
        }
    }

    /// The fields inside a field that is an object. Any other field has none.
    pub fn nested(&mut self, key: &str) -> Self {
        let object = match self.take(key) {
            Value::Object(object) => object,
            _ => Map::new(),
        };
        Self::new(object, self.mark)
    }

    /// Whether the field is there, even as null.
    pub fn has(&self, key: &str) -> bool {
        self.by_normalised_name.contains_key(&normalised(key))
    }

    /// The names of the fields that have not been taken, as they were written.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_normalised_name
            .values()
            .map(|field| field.written_name.as_str())
    }

    /// A field that is not there is null.
    pub fn take(&mut self, key: &str) -> Value {
        match self.by_normalised_name.remove(&normalised(key)) {
            Some(field) => field.value,
            None => Value::Null,
        }
    }

    /// Text, as it was written.
    pub fn exact_text(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.take(key) {
            Value::String(text) => Ok(Some(text)),
            Value::Number(number) => Ok(Some(number.to_string())),
            Value::Bool(truth) => Ok(Some(truth.to_string())),
            Value::Null => Ok(None),
            _ => Err(format!("`{key}` must be text")),
        }
    }

    /// Trimmed text, or `None` if trimming leaves nothing.
    pub fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        let text = self.exact_text(key)?.unwrap_or_default();
        match text.trim() {
            "" => Ok(None),
            trimmed => Ok(Some(trimmed.into())),
        }
    }

    /// Like [`Self::text`], for a field that the row must have.
    pub fn name(&mut self, key: &str) -> Result<String, String> {
        self.text(key)?.ok_or_else(|| format!("it has no `{key}`"))
    }

    pub fn number(&mut self, key: &str) -> Result<Option<f64>, String> {
        match self.take(key) {
            Value::Number(number) => Ok(number.as_f64()),
            Value::Null => Ok(None),
            Value::String(text) => {
                number::read(&text, self.mark).map_err(|problem| format!("`{key}` {problem}"))
            }
            _ => Err(format!("`{key}` must be a number")),
        }
    }

    /// A whole number from 0, which may be written as `3.0`.
    pub fn count(&mut self, key: &str) -> Result<Option<u32>, String> {
        let Some(number) = self.number(key)? else {
            return Ok(None);
        };
        let count = number as u32;
        if f64::from(count) != number {
            return Err(format!(
                "`{key}` must be a whole number from 0, not {number}"
            ));
        }
        Ok(Some(count))
    }

    pub fn truth(&mut self, key: &str) -> Result<Option<bool>, String> {
        let Some(text) = self.text(key)? else {
            return Ok(None);
        };
        match text.to_lowercase().as_str() {
            "true" | "yes" | "1" | "1.0" => Ok(Some(true)),
            "false" | "no" | "0" | "0.0" => Ok(Some(false)),
            _ => {
                let quoted = one_line(&text, QUOTE_WIDTH);
                Err(format!("`{key}` must be true or false, not {quoted}"))
            }
        }
    }

    /// A list of texts. In a cell of CSV, it is written as JSON.
    pub fn list(&mut self, key: &str) -> Result<Vec<String>, String> {
        let list = match self.take(key) {
            Value::Null => return Ok(Vec::new()),
            Value::String(text) if text.trim().is_empty() => return Ok(Vec::new()),
            Value::String(text) => serde_json::from_str(&text),
            other => serde_json::from_value(other),
        };
        list.map_err(|_| format!("`{key}` must be a list of texts, such as [\"a\", \"b\"]"))
    }

    /// A time in UTC, written as the published results write it.
    pub fn time(&mut self, key: &str) -> Result<Option<String>, String> {
        let Some(text) = self.text(key)? else {
            return Ok(None);
        };
        match time::read(&text) {
            Ok(time) => Ok(Some(time)),
            Err(problem) => {
                let quoted = one_line(&text, QUOTE_WIDTH);
                Err(format!(
                    "`{key}` is {quoted}, which {problem}; write it as 2026-03-27T14:05:13Z"
                ))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::*;
    use super::*;

    fn read(text: &str, mark: DecimalMark) -> Result<Option<f64>, String> {
        Fields::new([("X".into(), text.into())], mark).number("x")
    }

    #[test]
    fn a_number_is_read_by_its_files_convention_or_refused() {
        for (text, mark, number) in [
            ("3,164.59", Unknown, 3164.59),
            ("3.164,59", Unknown, 3164.59),
            ("3\u{a0}164,59", Point, 3164.59),
            ("3'164.59", Comma, 3164.59),
            ("8,192", Point, 8192.0),
            ("8.192", Comma, 8192.0),
            ("0,125", Unknown, 0.125),
            ("1.5E+03", Unknown, 1500.0),
        ] {
            assert_eq!(read(text, mark), Ok(Some(number)), "{text}");
        }
        assert_eq!(read(" NaN ", Point), Ok(None));
        assert!(
            read("8,192", Unknown)
                .unwrap_err()
                .contains("could mean 8192 or 8.192")
        );
        for text in ["1,2,3", "12 ms", "inf", ".", "1e999"] {
            assert!(read(text, Point).is_err(), "{text}");
        }
    }
}
