//! A source of patches: plain `.diff` and `.patch` files.
//!
//! A diff says nothing of its task, so it is for whichever task is being run. Its agent is named
//! after the folders that hold it.

use std::path::{Path, PathBuf};

use super::agent::UNKNOWN;
use super::files::{has_extension, names_upwards};
use super::{Agent, Record};
use crate::foundation::error::Result;
use crate::foundation::text;
use crate::trees::patch;

pub fn is_diff(path: &Path) -> bool {
    has_extension(path, &["diff", "patch"])
}

/// One record for each file. The files are in or below the folder `root`.
pub fn read(root: &Path, files: &[PathBuf]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for file in files {
        records.push(Record {
            item_id: None,
            agent: agent_of(file, root),
            index: None,
            human_commit: None,
            collected_at: None,
            patch: text::read_unicode(file, patch::SIZE_LIMIT)?,
        });
    }
    Ok(records)
}

/// Below `root`, a file is at `<agent>/<model>/FILE` or `<agent>/FILE`. The agent of a file in
/// `root` itself has the name of `root`.
fn agent_of(file: &Path, root: &Path) -> Agent {
    let below_root = file.strip_prefix(root).unwrap_or(file);
    let folders: Vec<_> = names_upwards(below_root).skip(1).collect();
    match folders.as_slice() {
        [model, agent, ..] => Agent {
            agent_name: agent.clone(),
            model_name: model.clone(),
        },
        [agent] => Agent {
            agent_name: agent.clone(),
            model_name: UNKNOWN.into(),
        },
        [] => Agent {
            agent_name: names_upwards(root).next().unwrap_or_else(|| UNKNOWN.into()),
            model_name: UNKNOWN.into(),
        },
    }
}
