//! Decides what an arm's changes to native and build files mean for measuring it.
//!
//! A change that the task can build is built. Of the rest, those that cannot be part of the engine
//! are left unbuilt, and the arm is measured without them. Any other keeps it from passing.

use std::path::Path;

use crate::input::task::{Task, is_native_or_build_file};
use crate::trees::git::Snapshot;
use crate::trees::patch::{Base, Changes};

/// These mostly change to name another dependency, which no launch installs.
const PACKAGING_FILES: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

pub fn needs_build(task: &Task, parent: &Snapshot, changes: &Changes) -> bool {
    let is_unsupported = |path| task.build.is_some() && task.cannot_build(path);
    edited(parent, changes).any(|path| task.is_build_input(path) && !is_unsupported(path))
}

pub fn leaves_files_unbuilt(task: &Task, parent: &Snapshot, changes: &Changes) -> bool {
    match task.build {
        Some(_) => first_unbuildable(task, parent, changes).is_some(),
        None => needs_build(task, parent, changes),
    }
}

pub fn first_unbuildable<'c>(
    task: &Task,
    parent: &Snapshot,
    changes: &'c Changes,
) -> Option<&'c Path> {
    edited(parent, changes).find(|path| task.cannot_build(path))
}

/// The first file that the task cannot build, though the engine may be made from it.
pub fn first_needed_unbuilt<'c>(
    task: &Task,
    parent: &Snapshot,
    changes: &'c Changes,
) -> Option<&'c Path> {
    edited(parent, changes)
        .find(|path| task.cannot_build(path) && may_be_compiled(path, parent, changes))
}

/// A new file can be compiled only if some build file has come to name it.
fn may_be_compiled(path: &Path, parent: &Snapshot, changes: &Changes) -> bool {
    if PACKAGING_FILES.iter().any(|name| path.ends_with(name)) {
        return false;
    }
    if parent.file(path).is_some() {
        return true;
    }

    let name = path.file_name().unwrap_or_default().to_string_lossy();
    for (other_path, other) in changes {
        if let Some(other) = other
            && is_native_or_build_file(other_path)
            && parent.file(other_path).is_some()
            && String::from_utf8_lossy(&other.contents).contains(&*name)
        {
            return true;
        }
    }
    false
}

/// The changed paths, without those of which only the mode has changed.
fn edited<'c>(parent: &Snapshot, changes: &'c Changes) -> impl Iterator<Item = &'c Path> {
    changes.iter().filter_map(|(path, file)| {
        let before = parent.file(path).map(|file| file.contents);
        let after = file.as_ref().map(|file| &file.contents);
        (before.as_ref() != after).then_some(path.as_path())
    })
}
