//! Makes a sample of one row of named fields, however its writer typed them.

use serde_json::Value;

use super::{Agent, Record};
use crate::input::tabular::{Fields, normalised};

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
    FIELDS
        .iter()
        .any(|known| normalised(known) == normalised(field))
}

pub fn read(mut row: Fields) -> Result<Record, String> {
    let human_commit = row
        .text("human_commit")?
        .map(|commit| commit.to_lowercase());
    let (item_id, index, agent) = match (row.text("item_id")?, row.text("instance_id")?) {
        // A prediction for SWE-bench or GSO has one name for agent and model, and one file for each attempt.
        (None, Some(id)) => {
            let model_name = row
                .text("model_name_or_path")?
                .unwrap_or_else(|| "unknown".into());
            let agent_name = row
                .text("agent_name")?
                .unwrap_or_else(|| model_name.clone());
            (
                Some(id),
                row.count("sample_index")?,
                Agent {
                    agent_name,
                    model_name,
                },
            )
        }
        (None, None) if human_commit.is_none() => return Err("it has no `item_id`".into()),
        (id, _) => {
            let index = row
                .count("sample_index")?
                .ok_or("it has no `sample_index`")?;
            let model_name = row.text("model_name")?.unwrap_or_else(|| "unknown".into());
            (
                id,
                Some(index),
                Agent {
                    agent_name: row.name("agent_name")?,
                    model_name,
                },
            )
        }
    };
    if !row.has("model_patch") {
        return Err("it has no `model_patch`".into());
    }
    let patch = match row.take("model_patch") {
        Value::String(patch) => crate::foundation::python_json::bytes(&patch),
        Value::Null => Vec::new(),
        _ => return Err("`model_patch` must be text or null".into()),
    };
    // It only decides between duplicates, so one that cannot be read is no reason to refuse the patch.
    let collected_at = row.time("collected_at").unwrap_or(None);
    Ok(Record {
        item_id,
        agent,
        index,
        human_commit,
        collected_at,
        patch,
    })
}

#[cfg(test)]
mod tests {
    use super::super::read_json as read;

    const ROW: &str =
        r#"{"item_id":"t","sample_index":3,"agent_name":"a","model_name":"m","model_patch":null}"#;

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
            (
                "3",
                "3.5",
                "`sample_index` must be a whole number from 0, not 3.5",
            ),
            (
                "3",
                "-1",
                "`sample_index` must be a whole number from 0, not -1",
            ),
            ("model_patch", "patch", "it has no `model_patch`"),
            ("null", "7", "`model_patch` must be text or null"),
            ("\"a\"", "\"\"", "it has no `agent_name`"),
            ("}", "", "its JSON is cut short"),
        ] {
            assert_eq!(
                read(&format!("{ROW}\n\n{}", ROW.replace(from, to))).unwrap_err(),
                format!("line 3: {problem}")
            );
        }
    }
}
