//! Moves files in and out of the sandbox: an arm's changes to the parent's tree, and its caches.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::protocol::FileCopy;

const GIT_SYMLINK: u32 = 0o120000;
/// A file travels in one piece, so a larger one is not collected.
const COLLECT_LIMIT: u64 = 128 << 20;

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
    file.set_permissions(Permissions::from_mode(copy.mode & 0o777))
}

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

/// Hands over the files under `folder`: all of them, or only those in `__pycache__` folders. Links are not followed,
/// and what cannot be read is passed over, since a cache is never needed.
pub fn collect(
    folder: &Path,
    all: bool,
    each: &mut impl FnMut(FileCopy) -> io::Result<()>,
) -> io::Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            collect(
                &entry.path(),
                all || entry.file_name() == "__pycache__",
                each,
            )?;
        } else if let Some(file) = all.then(|| read(&entry.path())).flatten() {
            each(file)?;
        }
    }
    Ok(())
}

fn read(path: &Path) -> Option<FileCopy> {
    let found = fs::symlink_metadata(path)
        .ok()
        .filter(|found| found.size() <= COLLECT_LIMIT)?;
    let (mode, contents) = match found.is_file() {
        true => (found.mode(), fs::read(path).ok()?),
        false => (
            GIT_SYMLINK,
            fs::read_link(path).ok()?.into_os_string().into_vec(),
        ),
    };
    let modified = found
        .modified()
        .ok()?
        .duration_since(UNIX_EPOCH)
        .ok()?
        .as_nanos()
        .try_into()
        .ok()?;
    Some(FileCopy {
        path: path.strip_prefix(".").unwrap_or(path).into(),
        mode,
        modified,
        contents,
    })
}

fn clear(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
