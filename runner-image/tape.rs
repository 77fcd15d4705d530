//! The tape: all that passed through the relay, with its times.
//!
//! Both sides compile this file. The runner writes the tape while a round is timed, and evalk reads
//! it afterwards. A record is a header of fixed size, followed by the bytes that passed.

use std::io::{self, Write};
use std::time::Duration;

/// The source, the connection, the time in microseconds, and the number of bytes.
const HEADER_SIZE: usize = 1 + 4 + 8 + 4;

/// The most bytes that a tape holds. What passes after that is not recorded.
pub const SIZE_LIMIT: u64 = 4 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Client = 0,
    Server = 1,
}

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub source: Source,
    /// Connections are numbered in the order in which the relay accepted them.
    pub connection: u32,
    /// Since the relay started.
    pub time: Duration,
    /// Empty if the source will send no more.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn size(&self) -> u64 {
        (HEADER_SIZE + self.bytes.len()) as u64
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&[self.source as u8])?;
        out.write_all(&self.connection.to_be_bytes())?;
        out.write_all(&(self.time.as_micros() as u64).to_be_bytes())?;
        out.write_all(&(self.bytes.len() as u32).to_be_bytes())?;
        out.write_all(self.bytes)
    }

    /// Splits `tape` into its first record and the rest, if all of that record is there.
    pub fn split(tape: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (source, rest) = tape.split_first()?;
        let (connection, rest) = rest.split_first_chunk()?;
        let (micros, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let record = Self {
            source: match source {
                0 => Source::Client,
                _ => Source::Server,
            },
            connection: u32::from_be_bytes(*connection),
            time: Duration::from_micros(u64::from_be_bytes(*micros)),
            bytes,
        };
        Some((record, rest))
    }
}
