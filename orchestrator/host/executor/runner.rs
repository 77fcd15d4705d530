//! evalk's end of the conversation with a runner.

use std::fmt::Display;
use std::io;
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::capture::{Capture, Captured};
use super::dialogue::{Call, Heard};
use super::protocol::{Ending, FileCopy, JobKind, Reply, Request, split_prefixed};
use crate::foundation::activity::{Activity, LiveOutput};
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::text::MIB;

/// The most output that is held unread while a request is being sent.
const BACKLOG_LIMIT: usize = 64 * MIB;
const READ_SIZE: usize = 64 << 10;

/// Something that the runner reports, other than a job's output.
#[derive(Debug)]
pub enum Notice {
    /// The server is ready for requests.
    Ready,
    Ended(JobKind, Finished),
    /// One of the files that were asked for, or `None` after the last.
    Collected(Option<FileCopy>),
}

/// A job that has ended.
#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    /// By the runner's clock.
    pub elapsed: Duration,
    pub log: Captured,
    /// Standard output, if the request asked to keep it apart from the log.
    pub answer: Captured,
}

/// What comes of asking a command a question.
pub(crate) enum Asked {
    Heard(Heard),
    /// The command ended without a reply.
    Ended(Finished),
}

enum Incoming {
    Notice(Notice),
    Heard(Heard),
}

pub struct Runner {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    output: Pin<Box<dyn AsyncRead + Send>>,
    /// What has been read from `output` and not yet decoded.
    unparsed: Vec<u8>,
    /// Indexed by [`JobKind`].
    logs: [JobLog; 2],
    /// Larger than a log, since a result file has a figure for every token.
    answer: Capture<{ 16 * MIB }>,
    /// The launch that the jobs' output is shown under.
    activity: Option<Activity>,
}

/// The output of the job that is running.
#[derive(Default)]
struct JobLog {
    capture: Capture,
    live: Option<LiveOutput>,
}

impl Runner {
    pub fn new(
        input: impl AsyncWrite + Send + 'static,
        output: impl AsyncRead + Send + 'static,
    ) -> Self {
        Self {
            input: Box::pin(input),
            output: Box::pin(output),
            unparsed: Vec::new(),
            logs: Default::default(),
            answer: Capture::default(),
            activity: None,
        }
    }

    /// Has the jobs' output logged as it arrives, besides being kept.
    pub(crate) fn show_output(&mut self, activity: &Activity) {
        self.activity = Some(activity.clone());
    }

    pub async fn send(&mut self, request: &Request) -> Result<(), Failure> {
        self.send_encoded(&mut &request.encode()[..]).await
    }

    /// Sends requests that were encoded earlier.
    pub async fn send_encoded(
        &mut self,
        requests: &mut (impl AsyncRead + Unpin),
    ) -> Result<(), Failure> {
        // A runner whose output is not being read stops reading requests, so both go on at once.
        let sent = tokio::select! {
            biased;
            sent = write_all(requests, &mut self.input) => sent,
            never = read_ahead(&mut self.output, &mut self.unparsed) => never,
        };
        let Err(error) = sent else {
            return Ok(());
        };
        // The runner has gone, and its last reply may say why.
        self.next().await?;
        Err(lost(error))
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

    /// Takes what a job has printed so far.
    pub fn finish(&mut self, job: JobKind, ending: Ending, elapsed: Duration) -> Finished {
        let answer = match job {
            JobKind::Command => self.answer.take(),
            JobKind::Server => Captured::default(),
        };
        let mut log = std::mem::take(&mut self.logs[job as usize]);
        Finished {
            ending,
            elapsed,
            log: log.capture.take(),
            answer,
        }
    }

    async fn next_incoming(&mut self) -> Result<Incoming, Failure> {
        loop {
            let frame = self.read_frame().await?;
            if let Some(heard) = Heard::decode(&frame) {
                return Ok(Incoming::Heard(heard));
            }
            let reply = Reply::decode(&frame).ok_or_else(|| lost("its reply is malformed"))?;
            let notice = match reply {
                Reply::Log(job, bytes) => {
                    self.add_to_log(job, &bytes);
                    continue;
                }
                Reply::Answer(bytes) => {
                    self.answer.push(&bytes);
                    continue;
                }
                Reply::Ready => Notice::Ready,
                Reply::Ended {
                    job,
                    ending,
                    elapsed,
                } => Notice::Ended(job, self.finish(job, ending, elapsed)),
                Reply::Collected(file) => Notice::Collected(file),
                Reply::Error(message) => return Err(lost(message)),
            };
            return Ok(Incoming::Notice(notice));
        }
    }

    fn add_to_log(&mut self, job: JobKind, bytes: &[u8]) {
        let log = &mut self.logs[job as usize];
        log.capture.push(bytes);
        if let Some(activity) = &self.activity {
            let live = log.live.get_or_insert_with(|| LiveOutput::new(activity));
            live.push(bytes);
        }
    }

    async fn read_frame(&mut self) -> Result<Vec<u8>, Failure> {
        loop {
            if let Some((frame, rest)) = split_prefixed(&self.unparsed) {
                let frame = frame.to_vec();
                let used = self.unparsed.len() - rest.len();
                self.unparsed.drain(..used);
                return Ok(frame);
            }
            self.unparsed.reserve(READ_SIZE);
            let read = self.output.read_buf(&mut self.unparsed).await;
            if read.map_err(lost)? == 0 {
                return Err(lost("it was killed, or the connection to it was lost"));
            }
        }
    }
}

async fn write_all(
    requests: &mut (impl AsyncRead + Unpin),
    input: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    tokio::io::copy(requests, input).await?;
    input.flush().await
}

/// Reads into the backlog until that is full or the output ends. It never returns.
async fn read_ahead<T>(output: &mut (impl AsyncRead + Unpin), backlog: &mut Vec<u8>) -> T {
    while backlog.len() < BACKLOG_LIMIT {
        backlog.reserve(READ_SIZE);
        let read = output.read_buf(backlog).await;
        if !matches!(read, Ok(1..)) {
            break;
        }
    }
    std::future::pending().await
}

fn lost(why: impl Display) -> Failure {
    Failure::new(Cause::RunnerLost, format!("the runner stopped: {why}"))
}
