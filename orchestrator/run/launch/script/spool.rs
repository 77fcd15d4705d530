//! A launch's inputs or answers, kept on the disk until its block has been checked.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::text::MIB;

/// For all the messages of one launch together.
const SIZE_LIMIT: usize = 1024 * MIB;

pub struct Spool {
    /// It has no name, so it cannot be left behind.
    file: File,
    /// Where each message ends.
    ends: Vec<usize>,
}

impl Spool {
    pub fn new_in(folder: &Path) -> Result<Self, Failure> {
        Ok(Self {
            file: tempfile::tempfile_in(folder).map_err(unkept)?,
            ends: Vec::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, message: &[u8]) -> Result<(), Failure> {
        let end = self.ends.last().unwrap_or(&0) + message.len();
        if end > SIZE_LIMIT {
            let problem = format!(
                "it returned more than {} MiB over one launch's iterations",
                SIZE_LIMIT / MIB
            );
            return Err(Failure::new(Cause::NoMetrics, problem));
        }
        self.file.write_all(message).map_err(unkept)?;
        self.ends.push(end);
        Ok(())
    }

    pub fn get(&self, index: usize) -> Result<Vec<u8>, Failure> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let mut message = vec![0; self.ends[index] - start];
        self.file
            .read_exact_at(&mut message, start as u64)
            .map_err(unkept)?;
        Ok(message)
    }
}

fn unkept(error: io::Error) -> Failure {
    Failure::new(
        Cause::ExecutorFailed,
        format!("cannot keep a script's inputs and answers: {error}"),
    )
}
