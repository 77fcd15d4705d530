//! Tells what a file from elsewhere is, checks all of it, and only then stores it.

use std::path::Path;

use bytes::Bytes;
use serde_json::Value;

use crate::foundation::error::{Error, Result};
use crate::foundation::text::{self, MIB};
use crate::input::tabular::csv::Table;
use crate::input::tabular::{json, normalised, parquet};
use crate::results::dataset::read::Results;
use crate::results::study::{Studies, reference};
use crate::storage::{ImportKind, Store};

const SIZE_LIMIT: usize = 512 * MIB;
const FOREIGN: &str = "it is none of the kinds of file that evalk imports";

/// A file that has been read to its end without fault.
pub struct Import {
    pub file: String,
    pub kind: ImportKind,
    /// Result rows, rounds, probes or reference rows.
    pub rows: usize,
    pub unknown_columns: Vec<String>,
    bytes: Bytes,
    /// Each result row's key and JSON.
    results: Vec<(String, String)>,
}

impl Import {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let bad = |problem| Error::BadFile {
            path: path.into(),
            kind: "file to import",
            problem,
        };
        Self::new(name.into(), text::read_raw(path, SIZE_LIMIT)?.into()).map_err(bad)
    }

    pub fn new(file: String, bytes: Bytes) -> Result<Self, String> {
        let (mut results, mut kind, mut others) = (Results::default(), ImportKind::Results, 0);
        if bytes.starts_with(parquet::MAGIC) {
            parquet::read(bytes.clone(), |_| true, results.sink())?;
        } else {
            let text = text::decode(bytes.to_vec())?;
            kind = kind_of(&text)?;
            match (
                kind,
                Table::find(&text, "item_id").filter(|_| !is_json(&text)),
            ) {
                (ImportKind::Results, Some(table)) => table.read(results.sink())?,
                (ImportKind::Results, None) => json::read(&text, results.sink())?,
                _ => others = Studies::default().add(kind, &file, &text)?,
            }
        }
        let (rows, unknown_columns) = (
            results.rows.len() + others,
            results.unknown.into_iter().collect(),
        );
        let results = results.rows.into_iter().map(|row| {
            (
                row.sample_key(),
                serde_json::to_string(&row).expect("plain data"),
            )
        });
        if rows == 0 {
            Err("it has no rows".into())
        } else {
            Ok(Self {
                file,
                kind,
                rows,
                unknown_columns,
                bytes,
                results: results.collect(),
            })
        }
    }

    /// Says whether the store lacked it.
    pub async fn store(&self, store: &Store) -> Result<bool> {
        store
            .add_import(self.kind, &self.file, &self.bytes, &self.results)
            .await
    }

    /// Derives the rows of every stored file again. Returns how many files there are, and how many rows changed.
    pub async fn repeat_all(store: &Store) -> Result<(usize, u64)> {
        let (imports, mut changed) = (store.imports().await?, 0);
        for stored in &imports {
            let bad = |problem| Error::BadFile {
                path: stored.name.clone().into(),
                kind: "import",
                problem,
            };
            let import = Self::new(stored.name.clone(), store.blob(&stored.file).await?.into())
                .map_err(bad)?;
            changed += store.rederive(stored, &import.results).await?;
        }
        Ok((imports.len(), changed))
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

fn kind_of(text: &str) -> Result<ImportKind, String> {
    if text.trim().is_empty() {
        return Err("it is empty".into());
    } else if !is_json(text) {
        let marks = [
            ("item_id", ImportKind::Results),
            (reference::MARK, ImportKind::ReferenceTable),
        ];
        return marks
            .into_iter()
            .find(|(column, _)| Table::find(text, column).is_some())
            .map(|(_, kind)| kind)
            .ok_or(FOREIGN.into());
    }
    let mended = json::mended(text);
    // The reader of rows says best what is wrong with JSON.
    let Some(Ok(first)) = serde_json::Deserializer::from_str(&mended)
        .into_iter::<Value>()
        .next()
    else {
        return Ok(ImportKind::Results);
    };
    let keys: Vec<_> = first
        .as_object()
        .or(first[0].as_object())
        .into_iter()
        .flat_map(|fields| fields.keys())
        .map(|key| normalised(key))
        .collect();
    let has = |key: &str| keys.contains(&normalised(key));
    match () {
        () if has("item_id") || has("sample_index") => Ok(ImportKind::Results),
        () if first["phases"].is_array() => Ok(ImportKind::ServingStudy),
        () if first["tool"] == "llm-inference-bench"
            || first["results"][0].get("aggregate_tps").is_some() =>
        {
            Ok(ImportKind::BenchRun)
        }
        () if has("test") || has("label") && has("event") => Ok(ImportKind::PrefixProbe),
        () => Err(FOREIGN.into()),
    }
}
