//! The runner's event loop.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::channel::Channel;
use crate::dialogue::Call;
use crate::job::Job;
use crate::protocol::{Ending, JobKind, Reply, Request, split_prefixed};
use crate::readiness::Probe;
use crate::sys::{self, Reaped};
use crate::{files, send, send_frame, strays};

pub struct Supervisor {
    /// Standard input, unbuffered, so that `poll` sees all that has not been read.
    input: File,
    unparsed: Vec<u8>,
    wakeups: PipeReader,
    limit: Duration,
    /// Set by the first job, so that putting files in place takes none of its time.
    deadline: Option<Instant>,
    env: Vec<(String, String)>,
    jobs: Vec<Job>,
    probe: Option<Probe>,
    /// To the running command, if evalk talks to it.
    channel: Option<Channel>,
}

impl Supervisor {
    pub fn new(limit: Duration) -> io::Result<Self> {
        Ok(Self {
            input: io::stdin().as_fd().try_clone_to_owned()?.into(),
            unparsed: Vec::new(),
            wakeups: sys::become_supervisor()?,
            limit,
            deadline: None,
            env: Vec::new(),
            jobs: Vec::new(),
            probe: None,
            channel: None,
        })
    }

    /// Serves requests until evalk hangs up, which also happens when it is killed.
    pub fn run(mut self) -> io::Result<()> {
        while !sys::asked_to_terminate() {
            if self.wait_for_input() && !self.serve_requests()? {
                break;
            }
            for job in &mut self.jobs {
                job.forward_output()?;
                if Instant::now()
                    >= *self
                        .deadline
                        .get_or_insert_with(|| job.started + self.limit)
                {
                    job.stop(Ending::TimedOut);
                }
                job.kill_if_overdue();
            }
            if let Some(heard) = self.channel.as_ref().and_then(Channel::take_reply) {
                send_frame(&heard.encode())?;
            }
            self.finish_exited_jobs()?;
            if self.probe.take_if(|probe| probe.is_ready()).is_some() {
                send(&Reply::Ready)?;
            }
        }
        Ok(())
    }

    /// Sleeps until anything needs attention. Says whether standard input does.
    fn wait_for_input(&mut self) -> bool {
        let now = Instant::now();
        let timers = self
            .jobs
            .iter()
            .filter_map(|job| job.kill_at)
            .chain(self.deadline.filter(|at| *at > now));
        // The cap covers a deadline that passed between the last check and this wait.
        let timeout = timers
            .map(|at| at.saturating_duration_since(now))
            .fold(Duration::from_secs(1), Duration::min);
        let mut fds = vec![self.input.as_fd(), self.wakeups.as_fd()];
        fds.extend(self.jobs.iter().flat_map(Job::pipes));
        let readable = sys::poll(&fds, timeout);
        let _ = self.wakeups.read(&mut [0; 256]);
        readable[0]
    }

    /// Carries out the requests that have arrived whole. Says whether more can come.
    fn serve_requests(&mut self) -> io::Result<bool> {
        let mut chunk = [0; 64 << 10];
        let length = self.input.read(&mut chunk)?;
        self.unparsed.extend(&chunk[..length]);
        let mut unparsed = std::mem::take(&mut self.unparsed);
        let mut used = 0;
        while let Some((body, rest)) = split_prefixed(&unparsed[used..]) {
            used = unparsed.len() - rest.len();
            match Call::decode(body) {
                Some(call) => self.serve_call(call)?,
                None => self.serve(
                    Request::decode(body)
                        .ok_or_else(|| io::Error::other("a request is malformed"))?,
                )?,
            }
        }
        unparsed.drain(..used);
        self.unparsed = unparsed;
        Ok(length > 0)
    }

    fn serve_call(&mut self, call: Call) -> io::Result<()> {
        match call {
            Call::Start { command } => {
                let (channel, stdin) = Channel::open()?;
                self.jobs.push(Job::start(
                    JobKind::Command,
                    command,
                    &self.env,
                    false,
                    stdin,
                )?);
                self.channel = Some(channel);
            }
            Call::Ask { topic, payload } => {
                if let Some(channel) = &self.channel {
                    channel.ask(topic, payload);
                }
            }
            Call::Hold => {
                let command = self.jobs.iter().find(|job| job.kind == JobKind::Command);
                if let Some((channel, command)) = self.channel.as_mut().zip(command) {
                    channel.hold(command.pid);
                }
            }
        }
        Ok(())
    }

    fn serve(&mut self, request: Request) -> io::Result<()> {
        let about = |path: &std::path::Path, error| {
            io::Error::other(format!("cannot write {}: {error}", path.display()))
        };
        match request {
            Request::SetEnv { name, value } => self.env.push((name, value)),
            Request::PrependPath { name, folder } => {
                let set = self
                    .env
                    .iter()
                    .rfind(|(set, _)| *set == name)
                    .map(|(_, value)| value.clone());
                let rest = set
                    .or(std::env::var(&name).ok())
                    .filter(|rest| !rest.is_empty());
                self.env.push((
                    name,
                    [folder]
                        .into_iter()
                        .chain(rest)
                        .collect::<Vec<_>>()
                        .join(":"),
                ));
            }
            Request::Put(file) => files::put(&file).map_err(|e| about(&file.path, e))?,
            Request::Collect { cache } => {
                files::collect(".".as_ref(), false, &mut |file| {
                    send(&Reply::Collected(Some(file)))
                })?;
                files::collect(&cache, true, &mut |file| {
                    send(&Reply::Collected(Some(file)))
                })?;
                send(&Reply::Collected(None))?;
            }
            Request::Remove { path } => files::remove(&path).map_err(|e| about(&path, e))?,
            Request::Serve {
                command,
                port,
                route,
            } => {
                self.jobs.push(Job::start(
                    JobKind::Server,
                    &command,
                    &self.env,
                    false,
                    Stdio::null(),
                )?);
                self.probe = Some(Probe::start(port, route));
            }
            Request::Run { command, answer } => self.jobs.push(Job::start(
                JobKind::Command,
                &command,
                &self.env,
                answer,
                Stdio::null(),
            )?),
            Request::Stop(kind) => {
                self.jobs
                    .iter_mut()
                    .filter(|job| job.kind == kind)
                    .for_each(|job| job.stop(Ending::Stopped));
            }
        }
        Ok(())
    }

    fn finish_exited_jobs(&mut self) -> io::Result<()> {
        while let Reaped::Child(pid, status) = sys::reap() {
            let Some(job) = self.jobs.extract_if(.., |job| job.pid == pid).next() else {
                continue;
            };
            match job.kind {
                JobKind::Server => self.probe = None,
                JobKind::Command => self.channel = None,
            }
            // While another job runs there is no telling whose a stray is.
            let alone = self.jobs.is_empty();
            job.finish(status, || {
                if alone {
                    strays::kill_all();
                }
            })?;
        }
        Ok(())
    }
}
