//! From patches and commits to trees: what is to be measured.

use std::path::{Path, PathBuf};

use crate::foundation::error::Result;
use crate::trees::git::{Snapshot, TreeId, WriteError};
use crate::trees::patch::{self, Changes, Refusal, Repairs};

/// What became of a patch.
#[derive(Clone, Debug)]
pub struct Patched {
    pub tree: Result<TreeId, Refusal>,
    pub repairs: Repairs,
    /// Protected paths whose edits were left out.
    pub dropped: Vec<PathBuf>,
}

/// Applies a patch to the parent. All of it must apply, including its edits to paths that are then dropped.
pub fn apply_patch(
    parent: &Snapshot,
    patch: &[u8],
    protects: impl Fn(&Path) -> bool,
) -> Result<Patched> {
    match patch::apply(patch, parent) {
        Ok(applied) => Ok(Patched {
            repairs: applied.repairs,
            ..apply_changes(parent, applied.changes, protects)?
        }),
        Err(refusal) => Ok(Patched {
            tree: Err(refusal),
            repairs: Repairs::new(),
            dropped: Vec::new(),
        }),
    }
}

pub fn apply_changes(
    parent: &Snapshot,
    mut changes: Changes,
    protects: impl Fn(&Path) -> bool,
) -> Result<Patched> {
    let dropped = changes
        .extract_if(.., |path, _| protects(path))
        .map(|(path, _)| path)
        .collect();
    let tree = match parent.with_changes(&changes) {
        Ok(tree) => Ok(tree),
        Err(WriteError::Impossible(refusal)) => Err(refusal),
        Err(WriteError::Git(error)) => return Err(error.into()),
    };
    Ok(Patched {
        tree,
        repairs: Repairs::new(),
        dropped,
    })
}
