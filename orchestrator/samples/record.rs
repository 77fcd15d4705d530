//! Makes a sample of one row of named fields, however its writer typed them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Agent, Record};

const FIELDS: &[&str] = &[
    "item_id",
    "sample_index",
    "agent_name",
    "model_name",
    "model_patch",
    "human_commit",
    "collected_at",
    "instance_id",
    "model_name_or_path",
];

pub fn reads(field: &str) -> bool {
    FIELDS.iter().any(|known| normalised(known) == normalised(field))
}

pub fn read(fields: impl IntoIterator<Item = (String, Value)>) -> Result<Record, String> {
    let mut row = Row(fields.into_iter().map(|(key, value)| (normalised(&key), value)).collect());
    let human_commit = row.optional("human_commit")?.map(|commit| commit.to_lowercase());
    let (item_id, index, agent) = match (row.optional("item_id")?, row.optional("instance_id")?) {
        // A prediction for SWE-bench or GSO has one name for agent and model, and one file for each attempt.
        (None, Some(id)) => {
            let model_name = row.optional("model_name_or_path")?.unwrap_or_else(|| "unknown".into());
            let agent_name = row.optional("agent_name")?.unwrap_or_else(|| model_name.clone());
            (Some(id), row.index("sample_index")?, Agent { agent_name, model_name })
        }
        (None, None) if human_commit.is_none() => return Err("it has no `item_id`".into()),
        (id, _) => {
            let index = row.index("sample_index")?.ok_or("it has no `sample_index`")?;
            let model_name = row.optional("model_name")?.unwrap_or_else(|| "unknown".into());
            (id, Some(index), Agent { agent_name: row.name("agent_name")?, model_name })
        }
    };
    let patch = match row.take("model_patch")? {
        Value::String(patch) => crate::python_json::bytes(&patch),
        Value::Null => Vec::new(),
        _ => return Err("`model_patch` must be text or null".into()),
    };
    Ok(Record { item_id, agent, index, human_commit, collected_at: row.optional("collected_at")?, patch })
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

    fn index(&mut self, key: &str) -> Result<Option<u32>, String> {
        let Some(written) = self.optional(key)? else { return Ok(None) };
        match written.parse::<f64>() {
            Ok(number) if f64::from(number as u32) == number => Ok(Some(number as u32)),
            _ => Err(format!("`{key}` must be a whole number from 0, not {}", crate::text::one_line(&written, 40))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::json::read;

    const ROW: &str = r#"{"item_id":"t","sample_index":3,"agent_name":"a","model_name":"m","model_patch":null}"#;

    #[test]
    fn other_spellings_read_alike() {
        let clean = read(ROW).unwrap();
        assert_eq!((clean[0].index, clean[0].patch.len()), (Some(3), 0));
        for (from, to) in [
            ("3", "3.0"),
            ("null", "NaN"),
            ("3", "\" 3\""),
            ("sample_index", "Sample Index"),
            ("}", ",\"x\":[1]}\r\n\r\n"),
        ] {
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
