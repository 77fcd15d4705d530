//! evalk's end of the conversation with a runner.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::capture::{Capture, Captured};
use super::protocol::{Ending, FileCopy, JobKind, Reply, Request, split_prefixed};
use crate::digest;
use crate::error::{Error, Result};
use crate::home::{Folder, Home};
use crate::outcome::{Cause, Failure};
use crate::text::MIB;

const EXECUTABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/evalk-runner"));

/// Puts the runner that is built into evalk on the disk. Returns its path.
pub fn install_runner(home: &Home) -> Result<PathBuf> {
    let folder = home.folder(Folder::Bin)?;
    let path = folder.join(format!("evalk-runner-{}", &digest::sha256(EXECUTABLE)[..16]));
    if !std::fs::read(&path).is_ok_and(|installed| installed == EXECUTABLE) {
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(EXECUTABLE)?;
            file.as_file().set_permissions(Permissions::from_mode(0o755))?;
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

pub struct Runner {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    output: Pin<Box<dyn AsyncRead + Send>>,
    unparsed: Vec<u8>,
    logs: [Capture; 2],
    /// A result file has a figure for every token.
    answer: Capture<{ 16 * MIB }>,
}

impl Runner {
    pub fn new(input: impl AsyncWrite + Send + 'static, output: impl AsyncRead + Send + 'static) -> Self {
        let (input, output) = (Box::pin(input), Box::pin(output));
        Self { input, output, unparsed: Vec::new(), logs: Default::default(), answer: Capture::default() }
    }

    pub async fn send(&mut self, request: &Request) -> Result<(), Failure> {
        self.send_encoded(&mut &request.encode()[..]).await
    }

    /// Sends requests that were encoded earlier.
    pub async fn send_encoded(&mut self, requests: &mut (impl AsyncRead + Unpin)) -> Result<(), Failure> {
        let sent = async {
            tokio::io::copy(requests, &mut self.input).await?;
            self.input.flush().await
        };
        match sent.await {
            Ok(()) => Ok(()),
            // The runner has gone, and its last reply may say why.
            Err(error) => Err(self.next().await.err().unwrap_or_else(|| lost(error))),
        }
    }

    /// Gathers output until something else happens. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Result<Notice, Failure> {
        loop {
            match self.read_reply().await? {
                Reply::Log(job, bytes) => self.logs[job as usize].push(&bytes),
                Reply::Answer(bytes) => self.answer.push(&bytes),
                Reply::Ready => return Ok(Notice::Ready),
                Reply::Ended { job, ending, elapsed } => {
                    return Ok(Notice::Ended(job, self.finish(job, ending, elapsed)));
                }
                Reply::Collected(file) => return Ok(Notice::Collected(file)),
                Reply::Error(message) => return Err(lost(message)),
            }
        }
    }

    /// Takes what a job has printed so far.
    pub fn finish(&mut self, job: JobKind, ending: Ending, elapsed: Duration) -> Finished {
        let answer = if job == JobKind::Command { self.answer.take() } else { Captured::default() };
        Finished { ending, elapsed, log: self.logs[job as usize].take(), answer }
    }

    async fn read_reply(&mut self) -> Result<Reply, Failure> {
        loop {
            if let Some((body, rest)) = split_prefixed(&self.unparsed) {
                let (reply, used) = (Reply::decode(body), self.unparsed.len() - rest.len());
                self.unparsed.drain(..used);
                return reply.ok_or_else(|| lost("its reply is malformed"));
            }
            self.unparsed.reserve(64 << 10);
            if self.output.read_buf(&mut self.unparsed).await.map_err(lost)? == 0 {
                return Err(lost("it was killed, or the connection to it was lost"));
            }
        }
    }
}

fn lost(why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::RunnerLost, format!("the runner stopped: {why}"))
}
