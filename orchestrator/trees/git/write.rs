//! Writes the tree that results from a set of changes, touching only the folders on their paths.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use git2::{FileMode, Oid, Tree, TreeEntry};

use super::Repo;
use super::objects::write_readable;
use crate::trees::patch::{Changes, File, Refusal};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// No tree can hold the changes.
    #[error(transparent)]
    Impossible(Refusal),
    #[error(transparent)]
    Git(#[from] git2::Error),
}

pub fn write_tree(repo: &Repo, old: &Tree, changes: &Changes) -> Result<Oid, WriteError> {
    let mut from_root = Vec::new();
    for (path, file) in changes {
        from_root.push(Change {
            path,
            remaining: path,
            file: file.as_ref(),
        });
    }

    match write_folder(repo, Some(old), &from_root)? {
        Some(root) => Ok(root),
        None => Ok(repo.git.treebuilder(None)?.write()?),
    }
}

/// A change, as seen from a folder on its path.
#[derive(Clone, Copy)]
struct Change<'c> {
    /// From the root.
    path: &'c Path,
    /// From the folder.
    remaining: &'c Path,
    /// `None` removes the file.
    file: Option<&'c File>,
}

/// The changes to one name in a folder. It has both kinds when a file becomes a folder, or back.
#[derive(Default)]
struct EntryChanges<'c> {
    /// To the file of this name.
    own: Option<Change<'c>>,
    /// To what lies in the folder of this name.
    below: Vec<Change<'c>>,
}

impl EntryChanges<'_> {
    fn impossible(&self, problem: &str) -> WriteError {
        let first = self.own.as_ref().or(self.below.first());
        let path = first.map_or(Path::new(""), |change| change.path);
        WriteError::Impossible(Refusal::about(path, problem))
    }
}

/// What a name in a folder stands for.
struct Entry {
    id: Oid,
    mode: i32,
}

/// Writes one folder with its changes. `None` if it ends up empty, as git has no empty folders.
fn write_folder(
    repo: &Repo,
    old: Option<&Tree>,
    changes: &[Change],
) -> Result<Option<Oid>, WriteError> {
    let mut folder = repo.git.treebuilder(old)?;
    for (name, entry_changes) in group_by_name(changes) {
        let name = name.as_bytes();
        let old_entry = old.and_then(|old| old.get_name_bytes(name));
        match write_entry(repo, old_entry.as_ref(), &entry_changes)? {
            Some(entry) => {
                folder
                    .insert(name, entry.id, entry.mode)
                    .map_err(|_| entry_changes.impossible("git allows no such name"))?;
            }
            None if old_entry.is_some() => folder.remove(name)?,
            None => {}
        }
    }

    if folder.is_empty() {
        return Ok(None);
    }
    Ok(Some(write_readable(repo, || folder.write())?))
}

/// Groups changes by the first name of their remaining paths, and takes that name off.
fn group_by_name<'c>(changes: &[Change<'c>]) -> BTreeMap<&'c OsStr, EntryChanges<'c>> {
    let mut by_name = BTreeMap::<_, EntryChanges>::new();
    for change in changes {
        let mut names = change.remaining.iter();
        let name = names.next().unwrap_or_default();
        let inner = Change {
            remaining: names.as_path(),
            ..*change
        };

        let entry_changes = by_name.entry(name).or_default();
        if names.next().is_none() {
            entry_changes.own = Some(inner);
        } else {
            entry_changes.below.push(inner);
        }
    }
    by_name
}

/// Writes what one name stands for after its changes. `None` if that is nothing.
fn write_entry(
    repo: &Repo,
    old: Option<&TreeEntry>,
    changes: &EntryChanges,
) -> Result<Option<Entry>, WriteError> {
    let old_folder = old.and_then(|entry| repo.git.find_tree(entry.id()).ok());
    let folder = write_folder(repo, old_folder.as_ref(), &changes.below)?;

    let file = match changes.own {
        Some(change) => write_file(repo, change.file)?,
        None if old_folder.is_some() => None,
        None => old.map(|entry| Entry {
            id: entry.id(),
            mode: entry.filemode(),
        }),
    };

    match (file, folder) {
        (Some(_), Some(_)) => {
            Err(changes.impossible("a file and a folder would have the same name"))
        }
        (None, Some(id)) => Ok(Some(Entry {
            id,
            mode: FileMode::Tree.into(),
        })),
        (file, None) => Ok(file),
    }
}

fn write_file(repo: &Repo, file: Option<&File>) -> Result<Option<Entry>, git2::Error> {
    let Some(file) = file else {
        return Ok(None);
    };
    Ok(Some(Entry {
        id: write_readable(repo, || repo.git.blob(&file.contents))?,
        mode: file.mode as i32,
    }))
}
