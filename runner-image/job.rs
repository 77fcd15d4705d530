//! One shell command in a process group of its own.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::protocol::{Ending, JobKind, Reply};
use crate::{send, sys};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const CHUNK: usize = 64 << 10;
/// Enough reads to empty the largest pipe (1 MiB), yet a stray that keeps writing cannot hold the runner.
const FINAL_READS: usize = 16;

pub struct Job {
    pub kind: JobKind,
    pub pid: u32,
    /// When SIGKILL is due, once the job has been asked to stop.
    pub kill_at: Option<Instant>,
    pub started: Instant,
    imposed_ending: Option<Ending>,
    earlier_memory_kills: u64,
    log: Option<PipeReader>,
    answer: Option<PipeReader>,
}

impl Job {
    pub fn start(
        kind: JobKind,
        command: &str,
        env: &[(String, String)],
        answer: bool,
        stdin: Stdio,
    ) -> io::Result<Self> {
        // One pipe for both streams keeps a benchmark's markers and its progress bars in order.
        let (log, stderr) = io::pipe()?;
        let (answer, stdout) = match answer {
            true => io::pipe().map(|(reader, writer)| (Some(reader), writer))?,
            false => (None, stderr.try_clone()?),
        };
        answer
            .iter()
            .chain([&log])
            .try_for_each(sys::set_nonblocking)?;
        let (earlier_memory_kills, started) = (memory_kills(), Instant::now());
        let pid = Command::new("/bin/sh")
            .args(["-c", command])
            .envs(env.iter().cloned())
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))?
            .id();
        Ok(Self {
            kind,
            pid,
            kill_at: None,
            started,
            imposed_ending: None,
            earlier_memory_kills,
            log: Some(log),
            answer,
        })
    }

    pub fn pipes(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.log.iter().chain(&self.answer).map(AsFd::as_fd)
    }

    /// Sends on one chunk from each pipe. Says whether there was any.
    pub fn forward_output(&mut self) -> io::Result<bool> {
        let log = read_chunk(&mut self.log).map(|bytes| Reply::Log(self.kind, bytes));
        let answer = read_chunk(&mut self.answer).map(Reply::Answer);
        log.iter().chain(&answer).try_for_each(send)?;
        Ok(log.is_some() || answer.is_some())
    }

    pub fn stop(&mut self, why: Ending) {
        if self.imposed_ending.is_none() {
            self.imposed_ending = Some(why);
            self.kill_at = Some(Instant::now() + GRACE);
            sys::signal_group(self.pid, sys::SIGTERM);
        }
    }

    pub fn kill_if_overdue(&mut self) {
        if self.kill_at.take_if(|due| *due <= Instant::now()).is_some() {
            sys::signal_group(self.pid, sys::SIGKILL);
            // The leader may have moved to another group.
            sys::signal_process(self.pid, sys::SIGKILL);
        }
    }

    /// Reports a job whose leader has exited, after ending the rest of its group and whatever `clean_up` ends.
    pub fn finish(mut self, status: ExitStatus, clean_up: impl FnOnce()) -> io::Result<()> {
        let elapsed = self.started.elapsed();
        sys::signal_group(self.pid, sys::SIGKILL);
        clean_up();
        for _ in 0..FINAL_READS {
            if !self.forward_output()? {
                break;
            }
        }
        let own_ending = status.code().map_or(
            Ending::Signalled(status.signal().unwrap_or(0)),
            Ending::Exited,
        );
        let ending = match self.imposed_ending.unwrap_or(own_ending) {
            ending if ending == Ending::Exited(0) && self.kind == JobKind::Command => ending,
            _ if memory_kills() > self.earlier_memory_kills => Ending::OutOfMemory,
            ending => ending,
        };
        send(&Reply::Ended {
            job: self.kind,
            ending,
            elapsed,
        })
    }
}

/// How often the kernel has killed for memory in this container. Outside one, the count would include other people's.
fn memory_kills() -> u64 {
    let files = [
        "/sys/fs/cgroup/memory.events",
        "/sys/fs/cgroup/memory/memory.oom_control",
    ];
    let counters = files
        .iter()
        .filter(|_| std::process::id() == 1)
        .find_map(|file| std::fs::read_to_string(file).ok());
    let count = |counters: String| {
        counters
            .lines()
            .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    };
    counters.and_then(count).unwrap_or(0)
}

/// Reads what is there without waiting, and closes the pipe at its end.
fn read_chunk(pipe: &mut Option<PipeReader>) -> Option<Vec<u8>> {
    let mut chunk = [0; CHUNK];
    match pipe.as_mut()?.read(&mut chunk).ok()? {
        0 => {
            *pipe = None;
            None
        }
        length => Some(chunk[..length].to_vec()),
    }
}
