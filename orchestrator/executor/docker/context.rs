//! The Dockerfile and the build context of a task's base image.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tar::{Builder, EntryType, Header};

use super::container::TREE;
use crate::executor::ImageId;
use crate::git::Snapshot;
use crate::patch::MODE_SYMLINK;

pub fn dockerfile(from: &ImageId, setup: &[String]) -> String {
    let mut text = format!("FROM {}\nUSER 0\nCOPY tree {TREE}\nWORKDIR {TREE}\n", from.0);
    // The JSON form carries a command with line breaks or quotes as it was written.
    text.extend(setup.iter().map(|command| format!("RUN {}\n", serde_json::json!(["/bin/sh", "-c", command]))));
    text
}

/// A tar file of the Dockerfile and the tree, kept in `folder` for as long as it is open.
pub fn archive(dockerfile: &str, tree: &Snapshot, folder: &Path) -> io::Result<File> {
    let mut archive = Builder::new(BufWriter::new(tempfile::tempfile_in(folder)?));
    let header = |kind, mode: u32, size: usize| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode & 0o777);
        header.set_size(size as u64);
        header.set_mtime(crate::clock::LONG_AGO_S);
        header
    };
    archive.append_data(
        &mut header(EntryType::Regular, 0o644, dockerfile.len()),
        "Dockerfile",
        dockerfile.as_bytes(),
    )?;
    archive.append_data(&mut header(EntryType::Directory, 0o755, 0), "tree", io::empty())?;
    for entry in tree.files().map_err(io::Error::other)? {
        let (path, file) = entry.map_err(io::Error::other)?;
        let path = Path::new("tree").join(path);
        if file.mode == MODE_SYMLINK {
            archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, OsStr::from_bytes(&file.contents))?;
        } else {
            archive.append_data(
                &mut header(EntryType::Regular, file.mode, file.contents.len()),
                path,
                &*file.contents,
            )?;
        }
    }
    let mut file = archive.into_inner()?.into_inner()?;
    file.rewind()?;
    Ok(file)
}
