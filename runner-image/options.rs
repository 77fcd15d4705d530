//! The runner's command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub const USAGE: &str =
    "usage: evalk-runner [--keep] SECONDS [--memory BYTES] [--read PATH]... [--write PATH]...";

pub struct Options {
    pub time_limit: Duration,
    /// The most bytes that the jobs may hold together.
    pub memory_limit: Option<u64>,
    /// With any of these, the runner and its jobs can reach no other files.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Options {
    pub fn parse(arguments: &[OsString]) -> Option<Self> {
        let (seconds, rest) = arguments.split_first()?;
        let seconds: u32 = seconds.to_str()?.parse().ok()?;
        let mut options = Self {
            time_limit: Duration::from_secs(seconds.into()),
            memory_limit: None,
            readable: Vec::new(),
            writable: Vec::new(),
        };

        for pair in rest.chunks(2) {
            let value = pair.get(1)?;
            match pair[0].to_str()? {
                "--memory" => options.memory_limit = Some(value.to_str()?.parse().ok()?),
                "--read" => options.readable.push(value.into()),
                "--write" => options.writable.push(value.into()),
                _ => return None,
            }
        }
        Some(options)
    }

    pub fn restricts_files(&self) -> bool {
        !self.readable.is_empty() || !self.writable.is_empty()
    }
}
