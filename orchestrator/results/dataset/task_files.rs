//! The tasks' own files, as they were when the published rows were measured.

use std::collections::{BTreeMap, BTreeSet};

use super::TASK_FILES_FOLDER;
use crate::foundation::error::Result;
use crate::input::task::Contents;
use crate::results::mask::Mask;
use crate::results::report::Row;
use crate::storage::Store;

/// The files by their path in the data set, with text files masked.
///
/// Each version of a task's files has a folder of its own, which is named after a hash of them, so
/// no version overwrites another. A row's `task_files` is the name of its folder.
pub async fn gather(rows: &[Row], store: &Store, mask: &Mask) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut runs = BTreeSet::new();
    for row in rows {
        if row.is_local && row.task_files.is_some() {
            runs.extend(row.run_id);
        }
    }

    let mut files = BTreeMap::new();
    for run in runs {
        let task = store.run(run).await?.task;
        let folder = task.own_files_key().unwrap_or_default();
        for (path, file) in task.own_files() {
            let path = format!("{TASK_FILES_FOLDER}{folder}/{path}");
            files.insert(path, masked_bytes(file.contents.clone(), mask));
        }
    }
    Ok(files)
}

fn masked_bytes(contents: Contents, mask: &Mask) -> Vec<u8> {
    match contents {
        Contents::Text(mut text) => {
            mask.text(&mut text);
            text.into_bytes()
        }
        Contents::Binary(bytes) => bytes,
    }
}
