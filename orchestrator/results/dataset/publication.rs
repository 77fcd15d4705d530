//! Makes the files of a published data set from the store. Nothing here talks to the Hub.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::columns::{LAUNCHES, RESULTS};
use super::write::to_record;
use super::{CARD_FILE, LAUNCHES_FILE, MANIFEST_FILE, RESULTS_FILE};
use super::{card, launches, parquet, task_files};
use crate::analysis::verdict::Rule;
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::input::tabular::{Column, Record};
use crate::results::mask::Mask;
use crate::results::report::Row;
use crate::storage::Store;

/// All that is to be published, already masked.
///
/// Its files do not depend on when they are made. That is how publishing the same results again is
/// seen to need no commit.
pub struct Publication {
    /// `OWNER/NAME`.
    pub repo: String,
    pub rows: Vec<Row>,
    pub(super) launches: Vec<Record>,
    /// By path in the data set.
    task_files: BTreeMap<String, Vec<u8>>,
    /// The thresholds that the rows were judged by, for the card.
    rule: Rule,
}

impl Publication {
    /// Gathers the launches and task files that go with `rows`, and masks all three.
    pub async fn new(
        repo: String,
        mut rows: Vec<Row>,
        rule: Rule,
        store: &Store,
        mask: &Mask,
    ) -> Result<Self> {
        let mut launches = launches::gather(&rows, store).await?;
        let task_files = task_files::gather(&rows, store, mask).await?;

        for launch in &mut launches {
            if let Some(error) = launch.get_mut("error") {
                mask.value(error);
            }
        }
        for row in &mut rows {
            mask_row(row, mask);
        }

        Ok(Self {
            repo,
            rows,
            launches,
            task_files,
            rule,
        })
    }

    /// Every file, by its path in the data set.
    pub fn files(&mut self) -> BTreeMap<&str, Vec<u8>> {
        let mut files = self.generated_files();
        for (path, bytes) in &self.task_files {
            files.insert(path, bytes.clone());
        }
        files
    }

    /// The two tables, the card and the manifest. This sorts the rows and the launches.
    pub fn generated_files(&mut self) -> BTreeMap<&'static str, Vec<u8>> {
        Row::sort(&mut self.rows);
        self.launches.sort_by_cached_key(launch_order);

        let results = parquet_bytes(RESULTS, self.rows.iter().map(to_record));
        let launches = parquet_bytes(LAUNCHES, self.launches.iter().cloned());
        let card = card::write(&self.repo, &self.rows, self.launches.len(), self.rule);
        let mut files = BTreeMap::from([
            (RESULTS_FILE, results),
            (LAUNCHES_FILE, launches),
            (CARD_FILE, card.into_bytes()),
        ]);

        let manifest = self.manifest(&files);
        files.insert(MANIFEST_FILE, manifest.into_bytes());
        files
    }

    /// Lists the size and SHA-256 of the generated files, and then those of the task files.
    fn manifest(&self, generated: &BTreeMap<&str, Vec<u8>>) -> String {
        let mut entries = Vec::new();
        for (path, bytes) in generated {
            entries.push(manifest_entry(path, bytes));
        }
        for (path, bytes) in &self.task_files {
            entries.push(manifest_entry(path, bytes));
        }

        let manifest = json!({
            "rows": self.rows.len(),
            "launches": self.launches.len(),
            "files": entries,
        });
        format!("{manifest:#}\n")
    }
}

/// Masks the fields that hold free text. The names of the task and the agent are left alone, since
/// masking them could make two results one.
fn mask_row(row: &mut Row, mask: &Mask) {
    mask.text(&mut row.perf_command);
    let optional_texts = [
        &mut row.error,
        &mut row.llm_model,
        &mut row.server_command,
        &mut row.labelled_by,
    ];
    for text in optional_texts.into_iter().flatten() {
        mask.text(text);
    }
}

/// Oldest first. The id settles ties, so the order is the same whichever home publishes.
fn launch_order(launch: &Record) -> (String, String) {
    let started_at = launch["started_at"].to_string();
    let launch_id = launch["launch_id"].to_string();
    (started_at, launch_id)
}

fn parquet_bytes(columns: &[Column], records: impl Iterator<Item = Record>) -> Vec<u8> {
    let mut bytes = Vec::new();
    parquet::write(columns, records, &mut bytes).expect("writing to memory cannot fail");
    bytes
}

fn manifest_entry(path: &str, bytes: &[u8]) -> Value {
    json!({"path": path, "bytes": bytes.len(), "sha256": digest::sha256(bytes)})
}
