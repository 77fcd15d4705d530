//! Writes the relay's tape to a file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::time::Instant;

use crate::tape::{Record, SIZE_LIMIT, Source};

/// Beside the tree. The name is removed at once, so the file cannot be left behind.
const PATH: &str = "../tape";
const BUFFER_SIZE: usize = 128 << 10;

pub struct Recorder {
    file: BufWriter<File>,
    size: u64,
    started: Instant,
    /// After an error the round goes on, and the error is reported when the tape is asked for.
    error: Option<io::Error>,
}

impl Recorder {
    pub fn new() -> io::Result<Self> {
        let file = File::create_new(PATH)?;
        fs::remove_file(PATH)?;
        Ok(Self {
            file: BufWriter::with_capacity(BUFFER_SIZE, file),
            size: 0,
            started: Instant::now(),
            error: None,
        })
    }

    /// The record that passes the limit is the last, so a reader can tell that the tape was cut.
    pub fn record(&mut self, source: Source, connection: u32, bytes: &[u8]) {
        if self.size >= SIZE_LIMIT || self.error.is_some() {
            return;
        }
        let record = Record {
            source,
            connection,
            time: self.started.elapsed(),
            bytes,
        };
        self.size += record.size();
        self.error = record.write(&mut self.file).err();
    }

    /// The tape, ready to be read from its start.
    pub fn finish(self) -> io::Result<File> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        Ok(file)
    }
}
