//! Parses the TOML files that people write, with errors that help to mend them.

use std::collections::BTreeMap;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};

use super::{line_at, nearest, one_line};

/// An error names its line, and for an unknown key or value, the nearest known one.
pub fn from_toml<T: DeserializeOwned>(source: &str) -> Result<T, String> {
    toml::from_str(source).map_err(|error| describe(&error, source))
}

fn describe(error: &toml::de::Error, source: &str) -> String {
    let message = suggest(error.message());
    match error.span() {
        // An error about the whole file, such as a missing key, has an empty span at its start.
        Some(span) if span.end > 0 => {
            let line = line_at(source.as_bytes(), span.start);
            format!("line {line}: {message}")
        }
        _ => message,
    }
}

/// Rewords a message of serde's for someone who is editing a file. "unknown field `a`, expected
/// one of `b`, `c`" becomes a message that names the nearest of the choices.
pub fn suggest(message: &str) -> String {
    match name_nearest_choice(message) {
        Some(suggestion) => suggestion,
        None => one_line(&message.replace("missing field", "missing key"), 300),
    }
}

fn name_nearest_choice(message: &str) -> Option<String> {
    let noun = if message.starts_with("unknown field") {
        "key"
    } else if message.starts_with("unknown variant") {
        "value"
    } else {
        return None;
    };

    // The first word in backticks is the unknown one, and the rest are the choices.
    let mut quoted_words = message.split('`').skip(1).step_by(2);
    let unknown = quoted_words.next()?;
    let choice = nearest(unknown, quoted_words)?;

    let unknown = one_line(unknown, 60);
    Some(format!(
        "unknown {noun} `{unknown}` (did you mean `{choice}`?)"
    ))
}

/// For `deserialize_with`. Lets `[env]` say `VLLM_USE_V1 = 1` as well as `"1"`.
pub fn scalars_as_text<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let mut texts = BTreeMap::new();
    for (name, value) in BTreeMap::<String, toml::Value>::deserialize(input)? {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(number) => number.to_string(),
            _ => {
                let problem = format!("the value of `{name}` needs quotes");
                return Err(de::Error::custom(problem));
            }
        };
        texts.insert(name, text);
    }
    Ok(texts)
}
