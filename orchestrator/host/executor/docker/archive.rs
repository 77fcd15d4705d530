//! Writes a build context, which the engine takes as a tar file.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tar::{Builder, EntryType, Header};

use crate::foundation::clock::LONG_AGO_S;
use crate::trees::patch::MODE_SYMLINK;

/// Every entry belongs to root and has the same time, so equal files give an equal archive.
pub struct Archive<W: Write>(Builder<W>);

impl<W: Write> Archive<W> {
    pub fn new(output: W) -> Self {
        Self(Builder::new(output))
    }

    pub fn add_folder(&mut self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut header = header(EntryType::Directory, 0o755, 0);
        self.0.append_data(&mut header, path, io::empty())
    }

    /// `mode` is as git has it, so the file may be a link.
    pub fn add_file(
        &mut self,
        path: impl AsRef<Path>,
        mode: u32,
        contents: &[u8],
    ) -> io::Result<()> {
        if mode == MODE_SYMLINK {
            let mut header = header(EntryType::Symlink, 0o777, 0);
            return self
                .0
                .append_link(&mut header, path, OsStr::from_bytes(contents));
        }
        let mut header = header(EntryType::Regular, mode, contents.len());
        self.0.append_data(&mut header, path, contents)
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner()
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode & 0o777);
    header.set_size(size as u64);
    header.set_mtime(LONG_AGO_S);
    header
}
