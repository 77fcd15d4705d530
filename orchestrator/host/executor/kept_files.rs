//! Writes an image's files to a folder that outlasts evalk, and reads them back.
//!
//! Images share the files that they have in common as hard links, so an arm takes little room.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::workspace::{Entry, Manifest};

/// `folder` must exist, and be empty.
pub fn write(files: &Manifest, folder: &Path) -> io::Result<()> {
    for (name, entry) in files {
        let path = folder.join(name);
        match entry {
            Entry::Folder(inner) => {
                fs::create_dir(&path)?;
                write(inner, &path)?;
            }
            Entry::Link(target) => symlink(target, &path)?,
            Entry::File { pristine, modified } => {
                if fs::hard_link(pristine, &path).is_err() {
                    fs::copy(pristine, &path)?;
                }
                File::open(&path)?.set_modified(*modified)?;
            }
        }
    }
    Ok(())
}

/// Gives a file the same entry in every image that has it, so that a sandbox's folder need not get
/// it again for the next arm.
#[derive(Default)]
pub struct Reader {
    first_path_by_inode: HashMap<u64, PathBuf>,
}

impl Reader {
    /// Pipes and sockets are left out.
    pub fn read(&mut self, folder: &Path) -> io::Result<Manifest> {
        let mut manifest = Manifest::new();
        for found in fs::read_dir(folder)? {
            let found = found?;
            let metadata = found.metadata()?;
            let entry = if metadata.is_dir() {
                Entry::Folder(self.read(&found.path())?)
            } else if metadata.is_symlink() {
                Entry::Link(fs::read_link(found.path())?)
            } else if metadata.is_file() {
                let first_path = self.first_path_by_inode.entry(metadata.ino());
                Entry::File {
                    pristine: first_path.or_insert(found.path()).clone(),
                    modified: metadata.modified()?,
                }
            } else {
                continue;
            };
            manifest.insert(found.file_name(), entry);
        }
        Ok(manifest)
    }
}
