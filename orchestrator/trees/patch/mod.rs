//! Applies a diff as agents really write them: whole and exactly, or not at all. Pure functions.
//!
//! Damage that has one reading is repaired, and each repair is recorded. libgit2 and `git apply` are not used here
//! because they refuse such patches or, with their lenient options, guess.

mod apply;
mod binary;
mod header;
mod hunk;
mod place;
mod split;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const SIZE_LIMIT: usize = 64 * crate::foundation::text::MIB;

pub const MODE_FILE: u32 = 0o100644;
pub const MODE_EXECUTABLE: u32 = 0o100755;
pub const MODE_SYMLINK: u32 = 0o120000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// As git has it: one of the `MODE_` constants.
    pub mode: u32,
    pub contents: Vec<u8>,
}

/// New files by path. `None` removes the path.
pub type Changes = BTreeMap<PathBuf, Option<File>>;

/// The tree that a patch is applied to.
pub trait Base {
    fn file(&self, path: &Path) -> Option<File>;
}

impl Base for Changes {
    fn file(&self, path: &Path) -> Option<File> {
        self.get(path).cloned().flatten()
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Applied {
    pub changes: Changes,
    pub repairs: Repairs,
}

/// The lines that have not been read yet, without their `\n`.
type Rest<'l, 'a> = &'l [&'a [u8]];

pub type Repairs = BTreeSet<Repair>;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Repair {
    ByteOrderMark,
    /// Prose or Markdown around the diff was dropped.
    SurroundingText,
    MailHeaders,
    /// The patch itself had been converted to CRLF.
    CrlfPatch,
    /// The patch and the file disagreed on line endings, and the file's were kept.
    LineEndings,
    FinalNewline,
    /// Blank context lines had lost their leading space.
    BlankContext,
    HunkCounts,
    LineNumbers,
    /// Paths lacked `a/` and `b/`, or had other prefixes.
    PathPrefixes,
    /// A "Binary files differ" entry, which holds no data, was dropped.
    BinaryStub,
    /// The patch added a copy of itself.
    StrayPatchFile,
}

/// Why a patch was refused, naming the file and the hunk.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    pub fn about(path: &Path, problem: impl std::fmt::Display) -> Self {
        Self(format!("{}: {problem}", path.display()))
    }
}

pub fn apply(patch: &[u8], base: &impl Base) -> Result<Applied, Refusal> {
    if patch.len() > SIZE_LIMIT {
        return Err(Refusal(format!(
            "the patch is larger than the limit of {} MiB",
            SIZE_LIMIT / crate::foundation::text::MIB
        )));
    }
    let mut applied = Applied::default();
    for commit in split::into_commits(patch, &mut applied.repairs)? {
        apply::commit(&commit, base, &mut applied)?;
    }
    Ok(applied)
}

/// A line without its ending, of either kind.
fn bare(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// A line as an error quotes it.
fn quoted(line: &[u8]) -> String {
    format!(
        "`{}`",
        crate::foundation::text::one_line(&String::from_utf8_lossy(line), 80)
    )
}
