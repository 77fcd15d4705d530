//! The tar files that the engine takes: a build context, a layer and an image.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tar::{Builder, EntryType, Header};

use crate::trees::patch::MODE_SYMLINK;

/// All that is in it is root's, and of one time.
pub struct Archive<W: Write> {
    builder: Builder<W>,
    modified_s: u64,
}

impl<W: Write> Archive<W> {
    pub fn new(output: W, modified_s: u64) -> Self {
        Self {
            builder: Builder::new(output),
            modified_s,
        }
    }

    pub fn add_folder(&mut self, path: impl AsRef<Path>) -> io::Result<()> {
        self.builder.append_data(
            &mut self.header(EntryType::Directory, 0o755, 0),
            path,
            io::empty(),
        )
    }

    /// `mode` is as git has it, so the file may be a link.
    pub fn add_file(
        &mut self,
        path: impl AsRef<Path>,
        mode: u32,
        contents: &[u8],
    ) -> io::Result<()> {
        if mode == MODE_SYMLINK {
            self.builder.append_link(
                &mut self.header(EntryType::Symlink, 0o777, 0),
                path,
                OsStr::from_bytes(contents),
            )
        } else {
            self.builder.append_data(
                &mut self.header(EntryType::Regular, mode, contents.len()),
                path,
                contents,
            )
        }
    }

    pub fn finish(self) -> io::Result<W> {
        self.builder.into_inner()
    }

    fn header(&self, kind: EntryType, mode: u32, size: usize) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode & 0o777);
        header.set_size(size as u64);
        header.set_mtime(self.modified_s);
        header
    }
}
