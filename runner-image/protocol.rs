//! What evalk and the runner say to each other over the runner's standard input and output.
//!
//! Both sides compile this file. A frame is a 32-bit big-endian length followed by that many bytes, which hold a list
//! of fields that are prefixed in the same way. The first field names the message.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// A runner supervises at most one job of each kind at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// Runs until it is stopped.
    Server = 0,
    /// Runs to its end: a build, a round or a check.
    Command = 1,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Sets a variable for every later job.
    SetEnv { name: String, value: String },
    /// Puts a folder first in a search path, for every later job.
    PrependPath { name: String, folder: String },
    /// Writes a file, replacing whatever is there.
    Put(FileCopy),
    /// Removes a file of the tree, and the folders that this leaves empty.
    Remove { path: PathBuf },
    /// Starts the server. It is ready once `route` answers 2xx or, if that is empty, once the port accepts.
    Serve {
        command: String,
        port: u16,
        route: String,
    },
    /// Starts a command. With `answer`, its standard output is reported apart from its log.
    Run { command: String, answer: bool },
    /// Ends a job, if it is still running.
    Stop(JobKind),
    /// Asks for the tree's bytecode and all that is in the folder `cache`.
    Collect { cache: PathBuf },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileCopy {
    /// From the root of the tree.
    pub path: PathBuf,
    /// As git has it, so it also tells a symbolic link from a file.
    pub mode: u32,
    /// In nanoseconds since 1970. 0 means now.
    pub modified: u64,
    pub contents: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Log(JobKind, Vec<u8>),
    Answer(Vec<u8>),
    Ready,
    /// The job and its processes are gone, and all of its output has been sent.
    Ended {
        job: JobKind,
        ending: Ending,
        elapsed: Duration,
    },
    /// One file of those asked for, or `None` after the last.
    Collected(Option<FileCopy>),
    /// A request could not be carried out. The runner exits after this.
    Error(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Stopped,
    /// The kernel killed one of the container's processes for its memory.
    OutOfMemory,
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit code {code}"),
            Self::Signalled(signal) => write!(f, "signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("stopped"),
            Self::OutOfMemory => f.write_str("out of memory"),
        }
    }
}

impl FromStr for Ending {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |prefix| text.strip_prefix(prefix)?.parse().ok();
        (number("exit code ").map(Self::Exited))
            .or(number("signal ").map(Self::Signalled))
            .or([Self::TimedOut, Self::Stopped, Self::OutOfMemory]
                .into_iter()
                .find(|ending| ending.to_string() == text))
            .ok_or_else(|| format!("`{text}` is not how a job ends"))
    }
}

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::SetEnv { name, value } => frame(&[b"env", name.as_bytes(), value.as_bytes()]),
            Self::PrependPath { name, folder } => {
                frame(&[b"prepend", name.as_bytes(), folder.as_bytes()])
            }
            Self::Put(file) => file.encode(),
            Self::Remove { path } => frame(&[b"remove", path.as_os_str().as_bytes()]),
            Self::Serve {
                command,
                port,
                route,
            } => frame(&[
                b"serve",
                command.as_bytes(),
                port.to_string().as_bytes(),
                route.as_bytes(),
            ]),
            Self::Run { command, answer } => {
                frame(&[b"run", command.as_bytes(), answer.to_string().as_bytes()])
            }
            Self::Stop(job) => frame(&[b"stop", &[*job as u8]]),
            Self::Collect { cache } => frame(&[b"collect", cache.as_os_str().as_bytes()]),
        }
    }

    /// Reads the body of a frame.
    pub fn decode(body: &[u8]) -> Option<Self> {
        Some(match fields(body)?[..] {
            [b"env", name, value] => Self::SetEnv {
                name: parse(name)?,
                value: parse(value)?,
            },
            [b"prepend", name, folder] => Self::PrependPath {
                name: parse(name)?,
                folder: parse(folder)?,
            },
            [b"remove", at] => Self::Remove { path: path(at) },
            [b"serve", command, port, route] => Self::Serve {
                command: parse(command)?,
                port: parse(port)?,
                route: parse(route)?,
            },
            [b"run", command, answer] => Self::Run {
                command: parse(command)?,
                answer: parse(answer)?,
            },
            [b"stop", job] => Self::Stop(job_kind(job)?),
            [b"collect", cache] => Self::Collect { cache: path(cache) },
            ref other => Self::Put(FileCopy::decode(other)?),
        })
    }
}

impl Reply {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Log(job, bytes) => frame(&[b"log", &[*job as u8], bytes]),
            Self::Answer(bytes) => frame(&[b"answer", bytes]),
            Self::Ready => frame(&[b"ready"]),
            Self::Ended {
                job,
                ending,
                elapsed,
            } => {
                let micros = elapsed.as_micros().to_string();
                frame(&[
                    b"ended",
                    &[*job as u8],
                    ending.to_string().as_bytes(),
                    micros.as_bytes(),
                ])
            }
            Self::Collected(Some(file)) => file.encode(),
            Self::Collected(None) => frame(&[b"collected"]),
            Self::Error(message) => frame(&[b"error", message.as_bytes()]),
        }
    }

    /// Reads the body of a frame.
    pub fn decode(body: &[u8]) -> Option<Self> {
        Some(match fields(body)?[..] {
            [b"log", job, bytes] => Self::Log(job_kind(job)?, bytes.into()),
            [b"answer", bytes] => Self::Answer(bytes.into()),
            [b"ready"] => Self::Ready,
            [b"ended", job, ending, micros] => Self::Ended {
                job: job_kind(job)?,
                ending: parse(ending)?,
                elapsed: Duration::from_micros(parse(micros)?),
            },
            [b"error", message] => Self::Error(parse(message)?),
            [b"collected"] => Self::Collected(None),
            ref other => Self::Collected(Some(FileCopy::decode(other)?)),
        })
    }
}

impl FileCopy {
    fn encode(&self) -> Vec<u8> {
        let (mode, modified) = (self.mode.to_string(), self.modified.to_string());
        frame(&[
            b"file",
            self.path.as_os_str().as_bytes(),
            mode.as_bytes(),
            modified.as_bytes(),
            &self.contents,
        ])
    }

    fn decode(fields: &[&[u8]]) -> Option<Self> {
        let [b"file", at, mode, modified, contents] = *fields else {
            return None;
        };
        Some(Self {
            path: path(at),
            mode: parse(mode)?,
            modified: parse(modified)?,
            contents: contents.into(),
        })
    }
}

/// Splits the first length-prefixed item from `bytes`, if all of it is there.
pub fn split_prefixed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

pub(super) fn frame(fields: &[&[u8]]) -> Vec<u8> {
    let length: usize = fields.iter().map(|field| 4 + field.len()).sum();
    let mut frame = Vec::with_capacity(4 + length);
    frame.extend((length as u32).to_be_bytes());
    for field in fields {
        frame.extend((field.len() as u32).to_be_bytes());
        frame.extend(*field);
    }
    frame
}

pub(super) fn fields(mut body: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !body.is_empty() {
        let (field, rest) = split_prefixed(body)?;
        fields.push(field);
        body = rest;
    }
    Some(fields)
}

pub(super) fn parse<T: FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.parse().ok()
}

fn path(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}

fn job_kind(field: &[u8]) -> Option<JobKind> {
    [JobKind::Server, JobKind::Command]
        .into_iter()
        .find(|job| field == [*job as u8])
}
