//! Patches in folders: ISO-Bench's runs, plain diffs, or files of any other format.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Agent, Record, bad, read_file};
use crate::foundation::error::{Error, Result};
use crate::foundation::text;
use crate::trees::patch;

const PATCH_FILE: &str = "model_patch.diff";
const JOURNAL: &str = "journal.json";
const UNKNOWN: &str = "unknown";

/// `s3`, or a run's timestamp that ends in `_s3`.
static SAMPLE_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?:^|_)s([0-9]{1,9})$").unwrap());
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").unwrap());

pub fn is_diff(path: &Path) -> bool {
    has_extension(path, &["diff", "patch"])
}

pub fn read(folder: &Path) -> Result<Vec<Record>> {
    let unreadable = |problem: String| Error::Unreadable {
        path: folder.into(),
        problem,
    };
    let root = folder
        .canonicalize()
        .map_err(|error| unreadable(error.to_string()))?;
    let is_hidden = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = WalkDir::new(&root)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry));
    let files: Result<Vec<_>, _> = walk
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
        .collect();
    let mut files = files.map_err(|error| unreadable(error.to_string()))?;
    files.retain(|path| path.is_file());
    // So that `10.diff` comes after `9.diff`.
    files.sort_by_cached_key(|path| {
        NUMBER
            .replace_all(&path.to_string_lossy(), |found: &regex::Captures| {
                format!("{:0>20}", &found[0])
            })
            .into_owned()
    });

    let in_runs = files
        .iter()
        .filter(|path| path.ends_with(PATCH_FILE) || path.ends_with(JOURNAL));
    let mut runs: Vec<_> = in_runs.filter_map(|path| path.parent()).collect();
    runs.dedup();
    if !runs.is_empty() {
        return runs.into_iter().map(read_run).collect();
    }
    if files.iter().any(|path| is_diff(path)) {
        return files
            .iter()
            .filter(|path| is_diff(path))
            .map(|path| read_diff(path, &root))
            .collect();
    }
    let tables = files
        .iter()
        .filter(|path| has_extension(path, &["jsonl", "json", "parquet"]));
    Ok(tables
        .map(|path| read_file(path))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// A diff says nothing of its task, so it is for whichever is being run. Its agent is named after its folder.
pub fn read_diff(path: &Path, root: &Path) -> Result<Record> {
    let folders: Vec<_> = names(path.strip_prefix(root).unwrap_or(path))
        .skip(1)
        .collect();
    let agent = match &folders[..] {
        [] => [
            names(root).next().unwrap_or_else(|| UNKNOWN.into()),
            UNKNOWN.into(),
        ],
        [agent] => [agent.clone(), UNKNOWN.into()],
        [model, agent, ..] => [agent.clone(), model.clone()],
    };
    let [agent_name, model_name] = agent;
    let patch = text::read_unicode(path, patch::SIZE_LIMIT)?;
    Ok(Record {
        item_id: None,
        agent: Agent {
            agent_name,
            model_name,
        },
        index: None,
        human_commit: None,
        collected_at: None,
        patch,
    })
}

/// `<agent>/<model>/<repo>/<item_id>/s<N>` or `<agent>/<model>/<timestamp>[_s<N>]/<item_id>`. Either file may be missing.
fn read_run(folder: &Path) -> Result<Record> {
    let up: Vec<_> = names(folder).collect();
    let name = |level: usize| up.get(level).cloned().unwrap_or_else(|| UNKNOWN.into());
    let index = |level: usize| SAMPLE_FOLDER.captures(up.get(level)?)?[1].parse().ok();
    let (item_id, index, model, collected_at) =
        match index(0).filter(|_| name(0).starts_with('s') && !name(0).contains('_')) {
            Some(index) => (name(1), Some(index), 3, None),
            None => (name(0), index(1), 2, Some(name(1))),
        };
    let existing = |file: &str| Some(folder.join(file)).filter(|path: &PathBuf| path.exists());
    let journal = match existing(JOURNAL) {
        Some(path) => serde_json::from_str(&text::read(&path, patch::SIZE_LIMIT)?)
            .map_err(|error| bad(&path)(error.to_string()))?,
        None => Value::Null,
    };
    let noted = |pointer| {
        journal
            .pointer(pointer)
            .and_then(Value::as_str)
            .filter(|text| !text.is_empty())
            .map(String::from)
    };
    Ok(Record {
        item_id: Some(item_id),
        agent: Agent {
            agent_name: noted("/run_metadata/agent").unwrap_or_else(|| name(model + 1)),
            model_name: noted("/run_metadata/model").unwrap_or_else(|| name(model)),
        },
        index,
        human_commit: noted("/commits/human").map(|commit| commit.to_lowercase()),
        collected_at,
        patch: existing(PATCH_FILE)
            .map(|path| text::read_unicode(&path, patch::SIZE_LIMIT))
            .transpose()?
            .unwrap_or_default(),
    })
}

/// The names in a path, from the last.
fn names(path: &Path) -> impl Iterator<Item = String> {
    path.ancestors()
        .filter_map(Path::file_name)
        .map(|name| name.to_string_lossy().into_owned())
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| {
        extensions
            .iter()
            .any(|extension| found.eq_ignore_ascii_case(extension))
    })
}
