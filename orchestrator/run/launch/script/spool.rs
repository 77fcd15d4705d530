//! A launch's inputs or answers, kept on the disk until its block has been checked.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::text::MIB;

/// The limit for all the messages of one launch together.
const SIZE_LIMIT: usize = 1024 * MIB;

/// A list of messages in a temporary file.
pub struct Spool {
    /// It has no name, so it cannot be left behind.
    file: File,
    /// Where each message ends.
    ends: Vec<usize>,
}

impl Spool {
    pub fn new_in(folder: &Path) -> Result<Self, Failure> {
        Ok(Self {
            file: tempfile::tempfile_in(folder).map_err(cannot_keep)?,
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
        self.file.write_all(message).map_err(cannot_keep)?;
        self.ends.push(end);
        Ok(())
    }

    pub fn get(&self, index: usize) -> Result<Vec<u8>, Failure> {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        let mut message = vec![0; self.ends[index] - start];
        self.file
            .read_exact_at(&mut message, start as u64)
            .map_err(cannot_keep)?;
        Ok(message)
    }

    pub fn are_all_equal(&self) -> Result<bool, Failure> {
        let first = self.get(0)?;
        for index in 1..self.len() {
            if self.get(index)? != first {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn cannot_keep(error: io::Error) -> Failure {
    Failure::new(
        Cause::ExecutorFailed,
        format!("cannot keep a script's inputs and answers: {error}"),
    )
}
