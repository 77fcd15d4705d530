//! evalk's end of the conversation with a runner.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::capture::{Capture, Captured};
use super::dialogue::{Call, Heard};
use super::protocol::{Ending, FileCopy, JobKind, Reply, Request, split_prefixed};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::text::MIB;

const EXECUTABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/evalk-runner"));

/// The most output that is held unread while a request is being sent.
const BACKLOG_LIMIT: usize = 64 * MIB;

/// Puts the runner that is built into evalk on the disk. Returns its path.
pub fn install_runner(home: &Home) -> Result<PathBuf> {
    let folder = home.folder(Folder::Bin)?;
    let path = folder.join(format!(
        "evalk-runner-{}",
        &digest::sha256(EXECUTABLE)[..16]
    ));
    if !std::fs::read(&path).is_ok_and(|installed| installed == EXECUTABLE) {
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(EXECUTABLE)?;
            file.as_file()
                .set_permissions(Permissions::from_mode(0o755))?;
            Ok(file.into_temp_path().persist(&path)?)
        };
        write().map_err(Error::writing(&path))?;
    }
    Ok(path)
}

#[derive(Debug)]
pub enum Notice {
    Ready,
    Ended(JobKind, Finished),
    Collected(Option<FileCopy>),
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    /// By the runner's clock.
    pub elapsed: Duration,
    pub log: Captured,
    /// Standard output, if the request asked for it apart.
    pub answer: Captured,
}

/// What comes of asking a command something.
pub(crate) enum Asked {
    Heard(Heard),
    Ended(Finished),
}

enum Incoming {
    Notice(Notice),
    Heard(Heard),
}

pub struct Runner {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    output: Pin<Box<dyn AsyncRead + Send>>,
    unparsed: Vec<u8>,
    logs: [Capture; 2],
    /// A result file has a figure for every token.
    answer: Capture<{ 16 * MIB }>,
}

impl Runner {
    pub fn new(
        input: impl AsyncWrite + Send + 'static,
        output: impl AsyncRead + Send + 'static,
    ) -> Self {
        let (input, output) = (Box::pin(input), Box::pin(output));
        Self {
            input,
            output,
            unparsed: Vec::new(),
            logs: Default::default(),
            answer: Capture::default(),
        }
    }

    pub async fn send(&mut self, request: &Request) -> Result<(), Failure> {
        self.send_encoded(&mut &request.encode()[..]).await
    }

    /// Sends requests that were encoded earlier.
    pub async fn send_encoded(
        &mut self,
        requests: &mut (impl AsyncRead + Unpin),
    ) -> Result<(), Failure> {
        let sent = async {
            tokio::io::copy(requests, &mut self.input).await?;
            self.input.flush().await
        };
        // A runner that cannot pass on a command's output reads no requests, so its output is taken meanwhile.
        let listening = async {
            while self.unparsed.len() < BACKLOG_LIMIT {
                self.unparsed.reserve(64 << 10);
                if !matches!(self.output.read_buf(&mut self.unparsed).await, Ok(1..)) {
                    break;
                }
            }
            std::future::pending().await
        };
        let sent = tokio::select! {
            biased;
            sent = sent => sent,
            never = listening => never,
        };
        match sent {
            Ok(()) => Ok(()),
            // The runner has gone, and its last reply may say why.
            Err(error) => Err(self.next().await.err().unwrap_or_else(|| lost(error))),
        }
    }

    /// Gathers output until something else happens. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Result<Notice, Failure> {
        loop {
            if let Incoming::Notice(notice) = self.next_incoming().await? {
                return Ok(notice);
            }
        }
    }

    pub(crate) async fn call(&mut self, call: &Call<'_>) -> Result<(), Failure> {
        self.send_encoded(&mut &call.encode()[..]).await
    }

    /// Waits for the command's reply to a [`Call::Ask`], or for its end.
    pub(crate) async fn hear(&mut self) -> Result<Asked, Failure> {
        match self.next_incoming().await? {
            Incoming::Heard(heard) => Ok(Asked::Heard(heard)),
            Incoming::Notice(Notice::Ended(JobKind::Command, finished)) => {
                Ok(Asked::Ended(finished))
            }
            Incoming::Notice(_) => Err(lost("it spoke of a job that it does not have")),
        }
    }

    async fn next_incoming(&mut self) -> Result<Incoming, Failure> {
        loop {
            let body = self.read_frame().await?;
            if let Some(heard) = Heard::decode(&body) {
                return Ok(Incoming::Heard(heard));
            }
            match Reply::decode(&body).ok_or_else(|| lost("its reply is malformed"))? {
                Reply::Log(job, bytes) => self.logs[job as usize].push(&bytes),
                Reply::Answer(bytes) => self.answer.push(&bytes),
                Reply::Ready => return Ok(Incoming::Notice(Notice::Ready)),
                Reply::Ended {
                    job,
                    ending,
                    elapsed,
                } => {
                    return Ok(Incoming::Notice(Notice::Ended(
                        job,
                        self.finish(job, ending, elapsed),
                    )));
                }
                Reply::Collected(file) => return Ok(Incoming::Notice(Notice::Collected(file))),
                Reply::Error(message) => return Err(lost(message)),
            }
        }
    }

    /// Takes what a job has printed so far.
    pub fn finish(&mut self, job: JobKind, ending: Ending, elapsed: Duration) -> Finished {
        let answer = if job == JobKind::Command {
            self.answer.take()
        } else {
            Captured::default()
        };
        Finished {
            ending,
            elapsed,
            log: self.logs[job as usize].take(),
            answer,
        }
    }

    async fn read_frame(&mut self) -> Result<Vec<u8>, Failure> {
        loop {
            if let Some((body, rest)) = split_prefixed(&self.unparsed) {
                let body = body.to_vec();
                self.unparsed.drain(..self.unparsed.len() - rest.len());
                return Ok(body);
            }
            self.unparsed.reserve(64 << 10);
            if self
                .output
                .read_buf(&mut self.unparsed)
                .await
                .map_err(lost)?
                == 0
            {
                return Err(lost("it was killed, or the connection to it was lost"));
            }
        }
    }
}

fn lost(why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::RunnerLost, format!("the runner stopped: {why}"))
}
