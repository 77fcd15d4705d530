//! Lists the files in a folder of patches, and takes their paths apart.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use walkdir::{DirEntry, WalkDir};

use crate::foundation::error::{Error, Result};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").unwrap());

/// The files in and below a folder, except hidden ones. Symbolic links are followed.
pub struct Listing {
    /// The folder's canonical path, with which every file's path starts.
    pub root: PathBuf,
    /// In natural order, so that `10.diff` comes after `9.diff`.
    pub files: Vec<PathBuf>,
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self> {
        let root = folder
            .canonicalize()
            .map_err(|error| unreadable(folder, error))?;

        let walk = WalkDir::new(&root).follow_links(true).into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| !is_hidden(entry)) {
            let entry = entry.map_err(|error| unreadable(folder, describe(&error)))?;
            if entry.path().is_file() {
                files.push(entry.into_path());
            }
        }
        files.sort_by_cached_key(|path| with_padded_numbers(path));
        Ok(Self { root, files })
    }
}

fn describe(error: &walkdir::Error) -> String {
    match error.path() {
        Some(link) if link.is_symlink() && !link.exists() => {
            format!("the link {} leads nowhere; remove it", link.display())
        }
        _ => error.to_string(),
    }
}

fn unreadable(folder: &Path, error: impl ToString) -> Error {
    Error::Unreadable {
        path: folder.into(),
        problem: error.to_string(),
    }
}

/// The folder that the user named is read even if it is hidden itself.
fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn with_padded_numbers(path: &Path) -> String {
    let path = path.to_string_lossy();
    let padded = NUMBER.replace_all(&path, |found: &Captures| format!("{:0>20}", &found[0]));
    padded.into_owned()
}

/// The names in a path, from the last to the first.
pub fn names_upwards(path: &Path) -> impl Iterator<Item = String> {
    path.ancestors()
        .filter_map(Path::file_name)
        .map(|name| name.to_string_lossy().into_owned())
}

/// Letter case does not matter.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let Some(found) = path.extension() else {
        return false;
    };
    extensions
        .iter()
        .any(|extension| found.eq_ignore_ascii_case(extension))
}
