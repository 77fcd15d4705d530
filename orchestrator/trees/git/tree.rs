//! Reads the files of a tree, and compares two trees.

use std::path::{Path, PathBuf};

use git2::{DiffFormat, ObjectType, Repository, Tree};

use super::TreeId;
use super::write::{WriteError, write_tree};
use crate::foundation::error::Result;
use crate::trees::patch::{Base, Changes, File};

/// A tree in an open repository.
pub struct Snapshot<'r> {
    git: &'r Repository,
    tree: Tree<'r>,
}

impl<'r> Snapshot<'r> {
    pub(super) fn new(git: &'r Repository, tree: Tree<'r>) -> Self {
        Self { git, tree }
    }

    pub fn id(&self) -> TreeId {
        TreeId(self.tree.id().to_string())
    }

    /// The path of every file and submodule.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        self.paths_changed_from(None)
    }

    /// Every file, read as it is reached. Submodules are left out.
    pub fn files(&self) -> Result<impl Iterator<Item = Result<(PathBuf, File)>>> {
        let paths = self.paths()?.into_iter();
        Ok(paths.filter_map(|path| match self.read(&path) {
            Ok(Some(file)) => Some(Ok((path, file))),
            Ok(None) => None,
            Err(error) => Some(Err(error)),
        }))
    }

    /// The changes that turn this tree into `other`, submodules aside.
    pub fn changes_to(&self, other: &Self) -> Result<Changes> {
        let mut changes = Changes::new();
        for path in other.paths_changed_from(Some(&self.tree))? {
            let file = other.read(&path)?;
            changes.insert(path, file);
        }
        Ok(changes)
    }

    /// The diff from this tree to `other`, for people to read.
    pub fn diff_to(&self, other: &Self) -> Result<Vec<u8>> {
        let diff = self
            .git
            .diff_tree_to_tree(Some(&self.tree), Some(&other.tree), None)?;

        let mut text = Vec::new();
        diff.print(DiffFormat::Patch, |_, _, line| {
            // The lines of a hunk come without their first column, and headers come whole.
            if let marker @ (' ' | '+' | '-') = line.origin() {
                text.push(marker as u8);
            }
            text.extend(line.content());
            true
        })?;
        Ok(text)
    }

    /// Writes the tree that this one becomes with `changes`.
    pub fn with_changes(&self, changes: &Changes) -> Result<TreeId, WriteError> {
        let root = write_tree(self.git, &self.tree, changes)?;
        Ok(TreeId(root.to_string()))
    }

    fn paths_changed_from(&self, old: Option<&Tree>) -> Result<Vec<PathBuf>> {
        let diff = self.git.diff_tree_to_tree(old, Some(&self.tree), None)?;
        let paths = diff.deltas().filter_map(|delta| delta.new_file().path());
        Ok(paths.map(PathBuf::from).collect())
    }

    /// `None` if the tree has nothing there, or a folder or a submodule.
    fn read(&self, path: &Path) -> Result<Option<File>> {
        let Ok(entry) = self.tree.get_path(path) else {
            return Ok(None);
        };
        if entry.kind() != Some(ObjectType::Blob) {
            return Ok(None);
        }
        Ok(Some(File {
            mode: entry.filemode() as u32,
            contents: self.git.find_blob(entry.id())?.content().into(),
        }))
    }
}

impl Base for Snapshot<'_> {
    fn file(&self, path: &Path) -> Option<File> {
        self.read(path).ok().flatten()
    }
}
