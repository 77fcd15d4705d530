//! Puts the runner, which is built into evalk, on the disk.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};

const EXECUTABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/evalk-runner"));

/// Returns the runner's path. The name holds its hash, so versions of evalk can share a home.
pub fn install_runner(home: &Home) -> Result<PathBuf> {
    let folder = home.folder(Folder::Bin)?;
    let hash = digest::sha256(EXECUTABLE);
    let path = folder.join(format!("evalk-runner-{}", &hash[..16]));

    let is_installed = fs::read(&path).is_ok_and(|installed| installed == EXECUTABLE);
    if !is_installed {
        write_executable(&folder, &path).map_err(Error::writing(&path))?;
    }
    Ok(path)
}

/// The file appears whole or not at all, since another evalk may be about to start it.
fn write_executable(folder: &Path, path: &Path) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(EXECUTABLE)?;
    file.as_file()
        .set_permissions(Permissions::from_mode(0o755))?;
    file.into_temp_path().persist(path)?;
    Ok(())
}
