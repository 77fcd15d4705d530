//! What evalk and the runner say to each other over the runner's standard input and output.
//!
//! Both sides compile this file. A frame is a 32-bit big-endian length, followed by a body of that
//! many bytes. The body is a list of fields, each after its own length. The first field names the
//! message, and numbers are written as decimal text.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// The size in bytes of the length that stands before a frame's body and before each field.
pub(super) const PREFIX_SIZE: usize = size_of::<u32>();

/// A runner supervises at most one job of each kind at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// Runs until it is stopped.
    Server = 0,
    /// Runs to its end: a build, a round or a check.
    Command = 1,
}

/// A message from evalk to the runner.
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
    /// Starts the server. It is ready once `route` answers 2xx or, if `route` is empty, once the
    /// port accepts a connection.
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

/// A file or a symbolic link on its way into or out of the sandbox.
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

/// A message from the runner to evalk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The next piece of a job's log.
    Log(JobKind, Vec<u8>),
    /// The next piece of the standard output of a command that was run with `answer`.
    Answer(Vec<u8>),
    /// The server is ready.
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

/// How a job ended. It travels, and is stored, as the text that it displays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    /// The runner's time limit passed.
    TimedOut,
    /// evalk asked for it to end.
    Stopped,
    /// The kernel killed one of the container's processes for its memory.
    OutOfMemory,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        if let Some(code) = number_after("exit code ", text) {
            return Ok(Self::Exited(code));
        }
        if let Some(signal) = number_after("signal ", text) {
            return Ok(Self::Signalled(signal));
        }
        for ending in [Self::TimedOut, Self::Stopped, Self::OutOfMemory] {
            if ending.to_string() == text {
                return Ok(ending);
            }
        }
        Err(format!("`{text}` is not how a job ends"))
    }
}

fn number_after(prefix: &str, text: &str) -> Option<i32> {
    text.strip_prefix(prefix)?.parse().ok()
}

impl Request {
    /// Makes a whole frame.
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
        let request = match fields(body)?[..] {
            [b"env", name, value] => Self::SetEnv {
                name: parse(name)?,
                value: parse(value)?,
            },
            [b"prepend", name, folder] => Self::PrependPath {
                name: parse(name)?,
                folder: parse(folder)?,
            },
            [b"remove", path] => Self::Remove {
                path: parse_path(path),
            },
            [b"serve", command, port, route] => Self::Serve {
                command: parse(command)?,
                port: parse(port)?,
                route: parse(route)?,
            },
            [b"run", command, answer] => Self::Run {
                command: parse(command)?,
                answer: parse(answer)?,
            },
            [b"stop", job] => Self::Stop(parse_job_kind(job)?),
            [b"collect", cache] => Self::Collect {
                cache: parse_path(cache),
            },
            ref other => Self::Put(FileCopy::decode(other)?),
        };
        Some(request)
    }
}

impl Reply {
    /// Makes a whole frame.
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
        let reply = match fields(body)?[..] {
            [b"log", job, bytes] => Self::Log(parse_job_kind(job)?, bytes.into()),
            [b"answer", bytes] => Self::Answer(bytes.into()),
            [b"ready"] => Self::Ready,
            [b"ended", job, ending, micros] => Self::Ended {
                job: parse_job_kind(job)?,
                ending: parse(ending)?,
                elapsed: Duration::from_micros(parse(micros)?),
            },
            [b"error", message] => Self::Error(parse(message)?),
            [b"collected"] => Self::Collected(None),
            ref other => Self::Collected(Some(FileCopy::decode(other)?)),
        };
        Some(reply)
    }
}

impl FileCopy {
    fn encode(&self) -> Vec<u8> {
        let mode = self.mode.to_string();
        let modified = self.modified.to_string();
        frame(&[
            b"file",
            self.path.as_os_str().as_bytes(),
            mode.as_bytes(),
            modified.as_bytes(),
            &self.contents,
        ])
    }

    fn decode(fields: &[&[u8]]) -> Option<Self> {
        let [b"file", path, mode, modified, contents] = *fields else {
            return None;
        };
        Some(Self {
            path: parse_path(path),
            mode: parse(mode)?,
            modified: parse(modified)?,
            contents: contents.into(),
        })
    }
}

/// Splits `bytes` into its first length-prefixed item and the rest, if all of that item is there.
pub fn split_prefixed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

/// Makes a whole frame out of these fields.
pub(super) fn frame(fields: &[&[u8]]) -> Vec<u8> {
    let length: usize = fields.iter().map(|field| PREFIX_SIZE + field.len()).sum();
    let mut frame = Vec::with_capacity(PREFIX_SIZE + length);
    frame.extend((length as u32).to_be_bytes());
    for field in fields {
        frame.extend((field.len() as u32).to_be_bytes());
        frame.extend(*field);
    }
    frame
}

/// Splits a frame's body into its fields. `None` if the last is cut short.
pub(super) fn fields(mut body: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !body.is_empty() {
        let (field, rest) = split_prefixed(body)?;
        fields.push(field);
        body = rest;
    }
    Some(fields)
}

/// Reads a field that holds text.
pub(super) fn parse<T: FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.parse().ok()
}

fn parse_path(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}

fn parse_job_kind(field: &[u8]) -> Option<JobKind> {
    [JobKind::Server, JobKind::Command]
        .into_iter()
        .find(|job| field == [*job as u8])
}
