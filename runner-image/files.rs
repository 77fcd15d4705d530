//! Moves files in and out of the sandbox: an arm's changes to the parent's tree, and its caches.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::protocol::FileCopy;

/// The mode by which git marks a symbolic link. The link's contents are its target.
const GIT_SYMLINK: u32 = 0o120000;
const PERMISSION_BITS: u32 = 0o777;

/// A file travels in one piece, so a larger one is not collected.
const COLLECT_LIMIT: u64 = 128 << 20;

/// Which of a folder's files to collect.
#[derive(Clone, Copy, PartialEq)]
pub enum Selection {
    All,
    /// Those in `__pycache__` folders.
    Bytecode,
}

/// Writes a file or a link, replacing whatever is at its path.
pub fn put(copy: &FileCopy) -> io::Result<()> {
    clear(&copy.path)?;
    if let Some(folder) = copy.path.parent() {
        fs::create_dir_all(folder)?;
    }
    if copy.mode == GIT_SYMLINK {
        return symlink(OsStr::from_bytes(&copy.contents), &copy.path);
    }

    let mut file = File::create_new(&copy.path)?;
    file.write_all(&copy.contents)?;
    if copy.modified != 0 {
        file.set_modified(UNIX_EPOCH + Duration::from_nanos(copy.modified))?;
    }
    file.set_permissions(Permissions::from_mode(copy.mode & PERMISSION_BITS))
}

/// Removes a file, and the folders that this leaves empty.
pub fn remove(path: &Path) -> io::Result<()> {
    clear(path)?;
    // An empty folder would still import as a Python namespace package.
    for folder in path.ancestors().skip(1) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}

/// Calls `deliver` with each selected file under `folder`.
///
/// Links are not followed. What cannot be read is skipped, since a launch works without its cache.
pub fn collect(
    folder: &Path,
    selection: Selection,
    deliver: fn(FileCopy) -> io::Result<()>,
) -> io::Result<()> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Ok(());
    };
    for entry in entries.flatten() {
        let path = entry.path();
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder && entry.file_name() == "__pycache__" {
            collect(&path, Selection::All, deliver)?;
        } else if is_folder {
            collect(&path, selection, deliver)?;
        } else if selection == Selection::All
            && let Some(file) = read(&path)
        {
            deliver(file)?;
        }
    }
    Ok(())
}

/// `None` if it is too large, cannot be read, or is neither a file nor a link.
fn read(path: &Path) -> Option<FileCopy> {
    let metadata = fs::symlink_metadata(path).ok()?;
    if metadata.size() > COLLECT_LIMIT {
        return None;
    }

    let mode;
    let contents;
    if metadata.is_file() {
        mode = metadata.mode();
        contents = fs::read(path).ok()?;
    } else {
        mode = GIT_SYMLINK;
        contents = fs::read_link(path).ok()?.into_os_string().into_vec();
    }

    Some(FileCopy {
        path: path.strip_prefix(".").unwrap_or(path).into(),
        mode,
        modified: modified_nanos(&metadata)?,
        contents,
    })
}

fn modified_nanos(metadata: &Metadata) -> Option<u64> {
    let modified = metadata.modified().ok()?;
    let since_epoch = modified.duration_since(UNIX_EPOCH).ok()?;
    since_epoch.as_nanos().try_into().ok()
}

/// Removes whatever is at a path, if anything is.
fn clear(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
