//! Finds what a checkout would have and an arm lacks: submodules, and the files of Git LFS.

use std::path::{Path, PathBuf};

use super::Snapshot;
use crate::foundation::error::Result;
use crate::foundation::text::one_line;
use crate::trees::patch::Base;

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const LFS_ATTRIBUTE: &str = "filter=lfs";

impl Snapshot<'_> {
    /// A sentence for each kind of thing that an arm of this tree lacks.
    pub(crate) fn gaps(&self) -> Result<Vec<String>> {
        let paths = self.paths()?;
        let mut gaps = Vec::new();

        let submodules = paths.iter().filter(|path| self.is_submodule(path));
        if let Some(names) = describe(submodules.collect()) {
            gaps.push(format!(
                "no arm gets the tree's submodules ({names}); fetch them in `image.setup` if the \
                 task needs them"
            ));
        }

        // Reading every file takes time, so that is done only for a tree that uses LFS.
        if paths.iter().any(|path| self.turns_lfs_on(path)) {
            let pointers = paths.iter().filter(|path| self.is_lfs_pointer(path));
            if let Some(names) = describe(pointers.collect()) {
                gaps.push(format!(
                    "Git LFS files stay pointers in every arm ({names}); give those that the task \
                     reads as [[data]]"
                ));
            }
        }
        Ok(gaps)
    }

    fn turns_lfs_on(&self, path: &Path) -> bool {
        path.ends_with(".gitattributes")
            && self
                .file(path)
                .is_some_and(|file| String::from_utf8_lossy(&file.contents).contains(LFS_ATTRIBUTE))
    }

    fn is_lfs_pointer(&self, path: &Path) -> bool {
        self.file(path)
            .is_some_and(|file| file.contents.starts_with(LFS_POINTER))
    }
}

/// `None` if there are none.
fn describe(paths: Vec<&PathBuf>) -> Option<String> {
    let first = one_line(&paths.first()?.to_string_lossy(), 100);
    Some(match paths.len() - 1 {
        0 => first,
        others => format!("{first} and {others} more"),
    })
}
