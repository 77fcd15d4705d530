//! Tells what kind of file a text is from its contents. Its name is never looked at.

use serde_json::{Deserializer, Value};

use crate::input::tabular::csv::Table;
use crate::input::tabular::{json, normalised};
use crate::results::study::reference;
use crate::storage::ImportKind;

/// The column that tells a table of results from others.
pub const RESULTS_MARK: &str = "item_id";

pub fn detect(text: &str) -> Result<ImportKind, String> {
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    let kind = if is_json(text) {
        kind_of_json(text)
    } else {
        kind_of_table(text)
    };
    kind.ok_or_else(|| "it is none of the kinds of file that evalk imports".into())
}

/// Whether the text begins as JSON or JSON Lines does.
pub fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

fn kind_of_table(text: &str) -> Option<ImportKind> {
    if Table::find(text, RESULTS_MARK).is_some() {
        Some(ImportKind::Results)
    } else if Table::find(text, reference::MARK).is_some() {
        Some(ImportKind::ReferenceTable)
    } else {
        None
    }
}

/// Goes by the first value, which is either the whole file or its first line.
fn kind_of_json(text: &str) -> Option<ImportKind> {
    let mended = json::mended(text);
    let mut values = Deserializer::from_str(&mended).into_iter::<Value>();
    let Some(Ok(first)) = values.next() else {
        // Broken JSON goes to the reader of results, which says best what is wrong with it.
        return Some(ImportKind::Results);
    };

    if has_key(&first, RESULTS_MARK) || has_key(&first, "sample_index") {
        Some(ImportKind::Results)
    } else if first["phases"].is_array() {
        Some(ImportKind::ServingStudy)
    } else if is_bench_run(&first) {
        Some(ImportKind::BenchRun)
    } else if is_probe_record(&first) {
        Some(ImportKind::PrefixProbe)
    } else {
        None
    }
}

fn is_bench_run(file: &Value) -> bool {
    file["tool"] == "llm-inference-bench" || file["results"][0].get("aggregate_tps").is_some()
}

/// A probe's first record is either a test, or an event with the probe's label.
fn is_probe_record(record: &Value) -> bool {
    has_key(record, "test") || (has_key(record, "label") && has_key(record, "event"))
}

/// Whether an object, or the first object of a list, has this key in any spelling.
fn has_key(value: &Value, key: &str) -> bool {
    let Some(object) = value.as_object().or(value[0].as_object()) else {
        return false;
    };
    let wanted = normalised(key);
    object.keys().any(|name| normalised(name) == wanted)
}
