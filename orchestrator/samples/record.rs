//! Makes a sample of one row of named fields, however its writer typed them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Agent, Sample};

pub fn sample(fields: impl IntoIterator<Item = (String, Value)>) -> Result<Sample, String> {
    let mut row = Row(fields.into_iter().map(|(key, value)| (normalised(&key), value)).collect());
    Ok(Sample {
        item_id: row.name("item_id")?,
        index: row.index("sample_index")?,
        agent: Agent { agent_name: row.name("agent_name")?, model_name: row.name("model_name")? },
        human_commit: row.optional("human_commit")?.map(|commit| commit.to_lowercase()),
        collected_at: row.optional("collected_at")?,
        patch: match row.take("model_patch")? {
            Value::String(patch) => patch.into_bytes(),
            Value::Null => Vec::new(),
            _ => return Err("`model_patch` must be text or null".into()),
        },
    })
}

/// `Sample Index`, `sampleIndex` and `sample-index` are all `sample_index`.
fn normalised(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

struct Row(BTreeMap<String, Value>);

impl Row {
    fn take(&mut self, key: &str) -> Result<Value, String> {
        self.0.remove(&normalised(key)).ok_or_else(|| format!("it has no `{key}`"))
    }

    fn optional(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.take(key) {
            Ok(Value::String(text)) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            Ok(Value::Number(number)) => Ok(Some(number.to_string())),
            Ok(Value::Null) | Err(_) => Ok(None),
            Ok(_) => Err(format!("`{key}` must be text")),
        }
    }

    fn name(&mut self, key: &str) -> Result<String, String> {
        self.optional(key)?.ok_or_else(|| format!("it has no `{key}`"))
    }

    fn index(&mut self, key: &str) -> Result<u32, String> {
        let written = self.name(key)?;
        let whole = written.parse::<f64>().ok().filter(|number| f64::from(*number as u32) == *number);
        let shown = || crate::text::one_line(&written, 40);
        whole
            .map(|number| number as u32)
            .ok_or_else(|| format!("`{key}` must be a whole number from 0, not {}", shown()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::json::read;

    const ROW: &str = r#"{"item_id":"t","sample_index":3,"agent_name":"a","model_name":"m","model_patch":null}"#;

    #[test]
    fn other_spellings_read_alike() {
        let clean = read(ROW).unwrap();
        assert_eq!((clean[0].index, clean[0].patch.len()), (3, 0));
        for (from, to) in
            [("3", "3.0"), ("3", "\" 3\""), ("sample_index", "Sample Index"), ("}", ",\"x\":[1]}\r\n\r\n")]
        {
            assert_eq!(read(&ROW.replace(from, to)).unwrap(), clean, "{to}");
        }
    }

    #[test]
    fn a_bad_row_is_named_by_its_line() {
        for (from, to, problem) in [
            ("3", "3.5", "`sample_index` must be a whole number from 0, not 3.5"),
            ("3", "-1", "`sample_index` must be a whole number from 0, not -1"),
            ("model_patch", "patch", "it has no `model_patch`"),
            ("null", "7", "`model_patch` must be text or null"),
            ("\"a\"", "\"\"", "it has no `agent_name`"),
            ("}", "", "its JSON is cut short"),
        ] {
            assert_eq!(read(&format!("{ROW}\n\n{}", ROW.replace(from, to))).unwrap_err(), format!("line 3: {problem}"));
        }
    }
}
