//! Puts a task's own files on the host's disk, so that containers can mount them read-only.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::foundation::digest;
use crate::input::task::OwnFiles;

/// Returns the folder that holds them, under `parent`.
pub fn write(files: &OwnFiles, parent: &Path) -> io::Result<PathBuf> {
    let folder = parent.join(format!("files-{}", digest::key(files)));
    if folder.exists() {
        return Ok(folder);
    }
    let unfinished = TempDir::new_in(parent)?;
    for (name, file) in files {
        let path = unfinished.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(&path, file.bytes())?;
        fs::set_permissions(&path, Permissions::from_mode(file.mode()))?;
        // Root in a container has no capabilities, so the folders must be open to every user.
        for above in Path::new(name).ancestors().skip(1) {
            fs::set_permissions(unfinished.path().join(above), Permissions::from_mode(0o755))?;
        }
    }
    match fs::rename(unfinished.path(), &folder) {
        // Another task with the same files may have got there first.
        Err(error) if !folder.exists() => Err(error),
        _ => Ok(folder),
    }
}
