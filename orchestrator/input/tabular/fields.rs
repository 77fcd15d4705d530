//! One row's values, however its writer named and typed them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::foundation::text::one_line;

/// What spreadsheets and data frames write for a number that is missing.
const MISSING: [&str; 9] = ["nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-", "–"];

/// `1,234.5` and `1.234,5`. Spaces and apostrophes have been taken out.
static POINTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-+]?(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?$")
        .unwrap()
});
static COMMAED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-+]?(?:[0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]*)?(?:[eE][-+]?[0-9]+)?$")
        .unwrap()
});

/// What a file puts between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
    /// `1,234` could then mean either.
    Unknown,
}

pub struct Fields {
    /// By normalised name, each with its name as it was written.
    values: BTreeMap<String, (String, Value)>,
    mark: DecimalMark,
}

/// `Sample Index`, `sampleIndex` and `sample-index` are all `sample_index`.
pub fn normalised(key: &str) -> String {
    key.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl Fields {
    pub fn new(values: impl IntoIterator<Item = (String, Value)>, mark: DecimalMark) -> Self {
        Self {
            values: values
                .into_iter()
                .map(|(key, value)| (normalised(&key), (key, value)))
                .collect(),
            mark,
        }
    }

    /// A field that holds fields of its own. Anything else holds none.
    pub fn nested(&mut self, key: &str) -> Self {
        let fields = if let Value::Object(fields) = self.take(key) {
            fields
        } else {
            serde_json::Map::new()
        };
        Self::new(fields, self.mark)
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(&normalised(key))
    }

    /// The names of the fields that have not been taken.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.values().map(|(name, _)| name.as_str())
    }

    /// A field that is not there is null.
    pub fn take(&mut self, key: &str) -> Value {
        self.values
            .remove(&normalised(key))
            .map_or(Value::Null, |(_, value)| value)
    }

    /// As it was written.
    pub fn exact_text(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.take(key) {
            Value::String(text) => Ok(Some(text)),
            Value::Number(number) => Ok(Some(number.to_string())),
            Value::Bool(truth) => Ok(Some(truth.to_string())),
            Value::Null => Ok(None),
            _ => Err(format!("`{key}` must be text")),
        }
    }

    /// Trimmed, and `None` if that leaves nothing.
    pub fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        Ok(self
            .exact_text(key)?
            .map(|text| text.trim().to_owned())
            .filter(|text| !text.is_empty()))
    }

    pub fn name(&mut self, key: &str) -> Result<String, String> {
        self.text(key)?.ok_or_else(|| format!("it has no `{key}`"))
    }

    pub fn number(&mut self, key: &str) -> Result<Option<f64>, String> {
        match self.take(key) {
            Value::Number(number) => Ok(number.as_f64()),
            Value::Null => Ok(None),
            Value::String(text)
                if text.trim().is_empty()
                    || MISSING.contains(&text.trim().to_lowercase().as_str()) =>
            {
                Ok(None)
            }
            Value::String(text) => match (readings(&text), self.mark) {
                ([Some(a), Some(b)], DecimalMark::Unknown) if a != b => Err(format!(
                    "`{key}` is {}, which could mean {a} or {b}; write it without separators",
                    text.trim()
                )),
                ([pointed, commaed], DecimalMark::Comma) if commaed.or(pointed).is_some() => {
                    Ok(commaed.or(pointed))
                }
                ([pointed, commaed], _) => pointed.or(commaed).map(Some).ok_or_else(|| {
                    format!("`{key}` must be a number, not {}", one_line(&text, 40))
                }),
            },
            _ => Err(format!("`{key}` must be a number")),
        }
    }

    pub fn count(&mut self, key: &str) -> Result<Option<u32>, String> {
        let whole = |number: f64| match number as u32 {
            count if f64::from(count) == number => Ok(count),
            _ => Err(format!(
                "`{key}` must be a whole number from 0, not {number}"
            )),
        };
        self.number(key)?.map(whole).transpose()
    }

    pub fn truth(&mut self, key: &str) -> Result<Option<bool>, String> {
        let read = |text: String| match text.to_lowercase().as_str() {
            "true" | "yes" | "1" | "1.0" => Ok(true),
            "false" | "no" | "0" | "0.0" => Ok(false),
            _ => Err(format!(
                "`{key}` must be true or false, not {}",
                one_line(&text, 40)
            )),
        };
        self.text(key)?.map(read).transpose()
    }

    /// A table's cell holds a list as JSON.
    pub fn list(&mut self, key: &str) -> Result<Vec<String>, String> {
        let list = match self.take(key) {
            Value::Null => return Ok(Vec::new()),
            Value::String(text) if text.trim().is_empty() => return Ok(Vec::new()),
            Value::String(text) => serde_json::from_str(&text),
            other => serde_json::from_value(other),
        };
        list.map_err(|_| format!("`{key}` must be a list of texts, such as [\"a\", \"b\"]"))
    }

    /// In UTC, written as the published results write it.
    pub fn time(&mut self, key: &str) -> Result<Option<String>, String> {
        let read = |text: String| {
            let shown = one_line(&text, 40);
            super::time::read(&text).map_err(|why| {
                format!("`{key}` is {shown}, which {why}; write it as 2026-03-27T14:05:13Z")
            })
        };
        self.text(key)?.map(read).transpose()
    }
}

/// A number as it reads with a decimal point, and with a decimal comma.
pub(super) fn readings(text: &str) -> [Option<f64>; 2] {
    let text = text
        .replace(|c: char| c.is_whitespace() || "'’".contains(c), "")
        .replace('−', "-");
    let pointed = POINTED.is_match(&text).then(|| text.replace(',', ""));
    let commaed = COMMAED
        .is_match(&text)
        .then(|| text.replace('.', "").replace(',', "."));
    [pointed, commaed].map(|plain| {
        plain?
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
    })
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::*;
    use super::*;

    #[test]
    fn a_number_is_read_by_its_files_convention_or_refused() {
        let read = |text: &str, mark| Fields::new([("X".into(), text.into())], mark).number("x");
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
