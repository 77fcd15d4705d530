//! Reads result rows back: evalk's own, and those with only the published columns.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::columns::RESULTS;
use crate::foundation::outcome::Flag;
use crate::foundation::text::{one_line, suggest};
use crate::input::tabular::{Fields, Record, Sink};
use crate::input::task::catalogue;
use crate::results::report::{Row, RowFlag, contradiction};

/// The rows of one file.
#[derive(Default)]
pub struct Results {
    pub rows: Vec<Row>,
    /// The columns that are not evalk's, and are left out of the rows.
    pub unknown: BTreeSet<String>,
    /// Where each sample's row is: in the file, and in `rows`.
    seen: HashMap<String, (String, usize)>,
}

impl Results {
    pub fn sink(&mut self) -> impl Sink {
        move |place: &str, fields| {
            self.add(place, fields)
                .map_err(|problem| format!("{place}: {problem}"))
        }
    }

    fn add(&mut self, place: &str, mut fields: Fields) -> Result<(), String> {
        let row = row(fields.record(RESULTS)?)?;
        self.unknown.extend(fields.names().map(String::from));
        match self.seen.get(&row.sample_key()) {
            Some((_, at)) if json!(self.rows[*at]) == json!(row) => {}
            Some((earlier, _)) => {
                return Err(format!(
                    "{earlier} has another result for the same sample, {}",
                    row.label()
                ));
            }
            None => {
                self.seen
                    .insert(row.sample_key(), (place.into(), self.rows.len()));
                self.rows.push(row);
            }
        }
        Ok(())
    }
}

fn row(mut record: Record) -> Result<Row, String> {
    if let Some(name) = ["item_id", "sample_index", "agent_name", "status"]
        .iter()
        .find(|name| record[**name].is_null())
    {
        return Err(format!("it has no `{name}`"));
    }
    let is_foreign = record["task_id"].is_null();
    let known = catalogue::all().find(|task| record["human_commit"] == task.human_commit.as_str());
    let task_id = known.map_or(record["item_id"].clone(), |task| json!(task.id));
    let blanks = [
        "model_name",
        "human_commit",
        "parent_commit",
        "perf_command",
    ]
    .map(|name| (name, json!("")));
    for (name, default) in [("task_id", task_id), ("launches", json!(0))]
        .into_iter()
        .chain(blanks)
    {
        if record[name].is_null() {
            record[name] = default;
        }
    }
    let mut row: Row = serde_json::from_value(Value::Object(record))
        .map_err(|error| one_line(&suggest(&error.to_string()), 200))?;
    if is_foreign {
        row.flags.insert(RowFlag::Flag(Flag::Imported));
        row.flags
            .extend(contradiction::find(&row).map(|_| RowFlag::Flag(Flag::ContradictsCommand)));
    }
    Ok(row)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::tabular::json;

    fn read(text: &str) -> Result<Vec<Row>, String> {
        let mut results = Results::default();
        json::read(text, results.sink())?;
        Ok(results.rows)
    }

    const ROW: &str = r#"{"item_id": "t", "sample_index": 0, "agent_name": "a", "status": "success", "request_throughput_req_s": 50,
        "perf_command": "bench --request-rate 1"}"#;

    #[test]
    fn a_rows_fields_are_the_columns() {
        let row = json!(read(ROW).unwrap()[0]);
        assert!(
            row.as_object()
                .unwrap()
                .keys()
                .eq(RESULTS.iter().map(|(name, ..)| name))
        );
        assert_eq!(row["flags"], json!(["imported", "contradicts_command"]));
    }

    #[test]
    fn a_sample_may_come_twice_only_with_the_same_result() {
        assert_eq!(read(&format!("{ROW}\n{ROW}")).unwrap().len(), 1);
        let clash = read(&format!("{ROW}\n{}", ROW.replace("50", "1"))).unwrap_err();
        assert_eq!(
            clash,
            "line 3: line 1 has another result for the same sample, a/ #0"
        );
        assert_eq!(
            read(&ROW.replace("success", "sucess")).unwrap_err(),
            "line 1: unknown value `sucess` (did you mean `success`?)"
        );
    }
}
