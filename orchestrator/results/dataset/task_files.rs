//! The tasks' own files, as they were when the published rows were measured.

use std::collections::{BTreeMap, BTreeSet};

use super::TASK_FILES_FOLDER;
use crate::foundation::error::Result;
use crate::input::task::Contents;
use crate::results::mask::Mask;
use crate::results::report::Row;
use crate::storage::Store;

/// By path in the data set. A row's `task_files` names its folder, so no version overwrites another.
pub async fn of(rows: &[Row], store: &Store, mask: &Mask) -> Result<BTreeMap<String, Vec<u8>>> {
    let with_files = rows
        .iter()
        .filter(|row| row.is_local && row.task_files.is_some());
    let mut files = BTreeMap::new();
    for run in with_files
        .filter_map(|row| row.run_id)
        .collect::<BTreeSet<_>>()
    {
        let task = store.run(run).await?.task;
        let key = task.own_files_key().unwrap_or_default();
        for (path, file) in task.own_files() {
            let bytes = match file.contents.clone() {
                Contents::Text(mut text) => {
                    mask.text(&mut text);
                    text.into_bytes()
                }
                Contents::Binary(bytes) => bytes,
            };
            files.insert(format!("{TASK_FILES_FOLDER}{key}/{path}"), bytes);
        }
    }
    Ok(files)
}
