//! Reads trees, compares them and derives new ones.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{DiffFormat, FileMode, ObjectType, Oid, Repository, Tree, TreeEntry};

use super::TreeId;
use crate::foundation::error::Result;
use crate::trees::patch::{Base, Changes, File, Refusal};

pub struct Snapshot<'r> {
    git: &'r Repository,
    tree: Tree<'r>,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// No tree can hold the changes.
    #[error(transparent)]
    Impossible(Refusal),
    #[error(transparent)]
    Git(#[from] git2::Error),
}

/// A change on its way down to its folder: the path that remains, the whole path, and the new file.
type Descending<'c> = (&'c Path, &'c Path, Option<&'c File>);

impl<'r> Snapshot<'r> {
    pub(super) fn new(git: &'r Repository, tree: Tree<'r>) -> Self {
        Self { git, tree }
    }

    pub fn id(&self) -> TreeId {
        TreeId(self.tree.id().to_string())
    }

    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        self.paths_changed_from(None)
    }

    /// Every file, read as it is reached. Submodules are left out.
    pub fn files(&self) -> Result<impl Iterator<Item = Result<(PathBuf, File)>>> {
        Ok(self
            .paths()?
            .into_iter()
            .filter_map(|path| self.read(&path).map(|file| Some((path, file?))).transpose()))
    }

    /// What turns this tree into `other`, submodules aside.
    pub fn changes_to(&self, other: &Self) -> Result<Changes> {
        other
            .paths_changed_from(Some(&self.tree))?
            .into_iter()
            .map(|path| Ok((path.clone(), other.read(&path)?)))
            .collect()
    }

    /// The same, as a diff for people to read.
    pub fn diff_to(&self, other: &Self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        let diff = self
            .git
            .diff_tree_to_tree(Some(&self.tree), Some(&other.tree), None)?;
        diff.print(DiffFormat::Patch, |_, _, line| {
            text.extend(matches!(line.origin(), ' ' | '+' | '-').then_some(line.origin() as u8));
            text.extend(line.content());
            true
        })?;
        Ok(text)
    }

    pub fn with_changes(&self, changes: &Changes) -> Result<TreeId, WriteError> {
        let changes: Vec<_> = changes
            .iter()
            .map(|(path, file)| (path.as_path(), path.as_path(), file.as_ref()))
            .collect();
        let root = match self.write_folder(Some(&self.tree), &changes)? {
            Some(root) => root,
            None => self.git.treebuilder(None)?.write()?,
        };
        Ok(TreeId(root.to_string()))
    }

    fn paths_changed_from(&self, old: Option<&Tree>) -> Result<Vec<PathBuf>> {
        let diff = self.git.diff_tree_to_tree(old, Some(&self.tree), None)?;
        Ok(diff
            .deltas()
            .filter_map(|delta| delta.new_file().path().map(PathBuf::from))
            .collect())
    }

    fn read(&self, path: &Path) -> Result<Option<File>> {
        let Some(entry) = self.tree.get_path(path).ok().filter(is_file) else {
            return Ok(None);
        };
        Ok(Some(File {
            mode: entry.filemode() as u32,
            contents: self.git.find_blob(entry.id())?.content().into(),
        }))
    }

    /// Writes one folder with its changes. A folder that ends up empty is no more.
    fn write_folder(
        &self,
        old: Option<&Tree>,
        changes: &[Descending],
    ) -> Result<Option<Oid>, WriteError> {
        let mut by_name = BTreeMap::<&OsStr, (Option<Descending>, Vec<Descending>)>::new();
        for (remaining, path, file) in changes {
            let mut names = remaining.iter();
            let (own, below) = by_name.entry(names.next().unwrap_or_default()).or_default();
            let change = (names.as_path(), *path, *file);
            if names.next().is_none() {
                *own = Some(change)
            } else {
                below.push(change)
            }
        }
        let mut folder = self.git.treebuilder(old)?;
        for (name, (own, below)) in by_name {
            let name = name.as_bytes();
            let path = own
                .iter()
                .chain(&below)
                .next()
                .map_or(Path::new(""), |(_, path, _)| path);
            let impossible = |problem: &str| WriteError::Impossible(Refusal::about(path, problem));
            let entry = old.and_then(|old| old.get_name_bytes(name));
            let old_folder = entry
                .as_ref()
                .and_then(|entry| entry.to_object(self.git).ok()?.into_tree().ok());
            let subfolder = self.write_folder(old_folder.as_ref(), &below)?;
            let file = match own {
                Some((.., Some(file))) => Some((self.git.blob(&file.contents)?, file.mode as i32)),
                Some((.., None)) => None,
                None => entry
                    .as_ref()
                    .filter(|_| old_folder.is_none())
                    .map(|entry| (entry.id(), entry.filemode())),
            };
            match (file, subfolder.map(|id| (id, FileMode::Tree.into()))) {
                (Some(_), Some(_)) => {
                    return Err(impossible("a file and a folder would have the same name"));
                }
                (Some((id, mode)), None) | (None, Some((id, mode))) => {
                    folder
                        .insert(name, id, mode)
                        .map_err(|_| impossible("git allows no such name"))?;
                }
                (None, None) if entry.is_some() => folder.remove(name)?,
                (None, None) => {}
            }
        }
        Ok(if folder.is_empty() {
            None
        } else {
            Some(folder.write()?)
        })
    }
}

impl Base for Snapshot<'_> {
    fn file(&self, path: &Path) -> Option<File> {
        self.read(path).ok().flatten()
    }
}

fn is_file(entry: &TreeEntry) -> bool {
    entry.kind() == Some(ObjectType::Blob)
}
