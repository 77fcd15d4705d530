//! The steps of a launch, as requests to its runners.

use std::time::{Duration, Instant};

use super::explain;
use super::script::Answers;
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::text::MIB;
use crate::host::executor::dialogue::{Call, Heard, REPLY_LIMIT};
use crate::host::executor::protocol::{Ending, JobKind, Request};
use crate::host::executor::{Asked, Finished, Notice, Sandbox};
use crate::input::task::{Server, Task};
use crate::storage::observation::{Role, Step};
use crate::trees::reach::Trace;

/// How long a failed launch waits for its server's last output.
const STOP_TIMEOUT: Duration = Duration::from_secs(90);

pub struct Session<'a> {
    pub task: &'a Task,
    pub arm: Sandbox,
    /// The parent's tree, on the arm's network. Serving workloads run here, out of the patch's reach.
    pub client: Option<Sandbox>,
    pub steps: Vec<Step>,
    pub trace: Option<Trace>,
    /// Of the scripts that have run.
    pub answers: Answers,
    limit: Duration,
    /// When the launch began.
    began: Instant,
    /// By [`JobKind`].
    running: [Option<Running>; 2],
}

/// What a command said when it was asked, and how long that took by the runner's clock.
pub struct Reply {
    pub bytes: Vec<u8>,
    pub elapsed: Duration,
}

struct Running {
    role: Role,
    command: String,
    in_client: bool,
    since: Instant,
}

impl<'a> Session<'a> {
    pub fn new(task: &'a Task, arm: Sandbox, limit: Duration, began: Instant) -> Self {
        Self {
            task,
            arm,
            client: None,
            steps: Vec::new(),
            trace: None,
            answers: Answers::default(),
            limit,
            began,
            running: [None, None],
        }
    }

    /// Starts a server, if one is given and none is running, and waits until it is ready or dead.
    pub async fn start_server(&mut self, server: Option<&Server>) -> Result<(), Failure> {
        let Some(server) = server.filter(|_| !self.is_serving()) else {
            return Ok(());
        };
        let (command, route) = (
            server.command.clone(),
            server.ready.clone().unwrap_or_default(),
        );
        self.note_start(JobKind::Server, Role::Server, &command, false);
        self.arm
            .runner
            .send(&Request::Serve {
                command,
                port: self.arm.port,
                route,
            })
            .await?;
        match self.next().await? {
            None => Ok(()),
            Some(_) => Err(explain::never_ready(self.last(), self.limit)),
        }
    }

    pub async fn stop_server(&mut self) -> Result<(), Failure> {
        if self.is_serving() {
            self.arm
                .runner
                .send(&Request::Stop(JobKind::Server))
                .await?;
        }
        while self.is_serving() {
            self.next().await?;
        }
        Ok(())
    }

    pub async fn round(&mut self, index: usize) -> Result<(), Failure> {
        let workload = &self.task.workloads[index];
        self.run(
            Role::Round,
            &workload.command,
            self.task.is_served(workload),
        )
        .await?;
        let parsed = workload.parse(&self.last().log.bytes);
        let failure =
            explain::bad_ending(self.last(), self.limit, "the benchmark").or(parsed.failure);
        self.steps.last_mut().expect("it has just ended").round = Some((index, parsed.reading));
        if workload.has_result_file() && self.last().ending == Ending::Exited(0) {
            self.fetch_result(self.task.is_served(workload)).await?;
        }
        match failure {
            Some(failure) if self.task.workloads.len() > 1 => Err(failure.within(&workload.name)),
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    pub async fn reset(&mut self, command: &str) -> Result<(), Failure> {
        self.run(Role::Reset, command, true).await?;
        explain::bad_ending(self.last(), self.limit, "the reset of the server's cache")
            .map_or(Ok(()), Err)
    }

    /// Makes the result file the last round's answer, and empties it, since SGLang appends to it.
    async fn fetch_result(&mut self, in_client: bool) -> Result<(), Failure> {
        let round = self.steps.len() - 1;
        self.run(
            Role::Result,
            r#"cat "$EVALK_RESULT" && : > "$EVALK_RESULT""#,
            in_client,
        )
        .await?;
        self.steps[round].finished.answer =
            self.steps.pop().expect("it has just ended").finished.answer;
        Ok(())
    }

    /// A check that fails has given a wrong answer, which is for the verdict. It fails the launch only if it hangs, or
    /// if this arm's answer is the one that the others are compared with.
    pub async fn check(
        &mut self,
        command: &str,
        in_client: bool,
        is_reference: bool,
    ) -> Result<(), Failure> {
        self.run(Role::Check, command, in_client).await?;
        match explain::bad_ending(self.last(), self.limit, "the check") {
            Some(failure) if failure.cause == Cause::Timeout => Err(failure),
            Some(failure) if is_reference => Err(Failure::new(Cause::CheckFailed, failure.error)),
            _ => Ok(()),
        }
    }

    /// Runs a command in the arm's sandbox that must exit 0.
    pub async fn require(
        &mut self,
        role: Role,
        command: &str,
        what: &str,
    ) -> Result<&Finished, Failure> {
        self.run(role, command, false).await?;
        explain::bad_ending(self.last(), self.limit, what).map_or(Ok(self.last()), Err)
    }

    /// Starts a command in the arm's sandbox that answers questions.
    pub async fn converse(&mut self, role: Role, command: &str) -> Result<(), Failure> {
        self.note_start(JobKind::Command, role, command, false);
        self.arm.runner.call(&Call::Start { command }).await
    }

    pub async fn ask(&mut self, topic: &str, payload: &[u8]) -> Result<Reply, Failure> {
        self.arm.runner.call(&Call::Ask { topic, payload }).await?;
        match self.arm.runner.hear().await? {
            Asked::Heard(Heard::Reply { bytes, elapsed }) => Ok(Reply { bytes, elapsed }),
            Asked::Heard(Heard::TooLong { length }) => {
                let problem = format!(
                    "it returned {length} bytes, and the limit is {} MiB",
                    REPLY_LIMIT / MIB
                );
                Err(Failure::new(Cause::NoMetrics, problem))
            }
            Asked::Ended(finished) => {
                self.end_job(JobKind::Command, finished)?;
                Err(explain::unanswered(self.last(), self.limit))
            }
        }
    }

    /// Has the command that answers questions exit, and waits until it has.
    pub async fn hang_up(&mut self) -> Result<(), Failure> {
        self.arm
            .runner
            .call(&Call::Ask {
                topic: "exit",
                payload: &[],
            })
            .await?;
        while self.next().await? != Some(JobKind::Command) {}
        explain::bad_ending(self.last(), self.limit, "the script").map_or(Ok(()), Err)
    }

    /// Keeps the logs of whatever is still running, and looks in the server's for the cause of a failed round.
    pub async fn conclude<T>(&mut self, result: Result<T, Failure>) -> Result<T, Failure> {
        let Err(failure) = result else {
            return self.server_timeout().map_or(result, Err);
        };
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.stop_server()).await;
        for job in [JobKind::Command, JobKind::Server] {
            if let Some(running) = self.running[job as usize].take() {
                let partial = self.sandbox(running.in_client).runner.finish(
                    job,
                    Ending::Stopped,
                    running.since.elapsed(),
                );
                self.note_end(running, partial);
            }
        }
        if let Some(timeout) = self
            .server_timeout()
            .filter(|_| failure.cause != Cause::Timeout)
        {
            return Err(timeout);
        }
        Err(match &self.steps[..] {
            [.., a, b]
                if matches!(
                    (a.role, b.role),
                    (Role::Round, Role::Server) | (Role::Server, Role::Round)
                ) =>
            {
                let (round, server) = if a.role == Role::Round {
                    (a, b)
                } else {
                    (b, a)
                };
                let served = round
                    .round
                    .as_ref()
                    .is_some_and(|(index, _)| self.task.is_served(&self.task.workloads[*index]));
                if served {
                    explain::with_server_log(failure, &server.finished)
                } else {
                    failure
                }
            }
            _ => failure,
        })
    }

    /// Whatever a client made of it, the launch ran out of time if its server did.
    fn server_timeout(&self) -> Option<Failure> {
        let server = self
            .steps
            .iter()
            .find(|step| step.role == Role::Server && step.finished.ending == Ending::TimedOut)?;
        explain::bad_ending(&server.finished, self.limit, "the server's work")
    }

    /// Runs a command to its end, or until the server that it needs has died.
    async fn run(&mut self, role: Role, command: &str, in_client: bool) -> Result<(), Failure> {
        self.note_start(JobKind::Command, role, command, in_client);
        let answer = !matches!(role, Role::Round | Role::Build);
        self.sandbox(in_client)
            .runner
            .send(&Request::Run {
                command: command.into(),
                answer,
            })
            .await?;
        loop {
            match self.next().await? {
                Some(JobKind::Command) => return Ok(()),
                Some(JobKind::Server) => {
                    self.sandbox(in_client)
                        .runner
                        .send(&Request::Stop(JobKind::Command))
                        .await?;
                }
                _ => {}
            }
        }
    }

    /// Listens to both runners until a job ends, which is recorded, or the server is ready, which gives `None`.
    async fn next(&mut self) -> Result<Option<JobKind>, Failure> {
        let notice = match &mut self.client {
            Some(client) => tokio::select! {
                notice = self.arm.runner.next() => notice?,
                notice = client.runner.next() => notice?,
            },
            None => self.arm.runner.next().await?,
        };
        let Notice::Ended(job, finished) = notice else {
            return Ok(None);
        };
        self.end_job(job, finished)?;
        Ok(Some(job))
    }

    fn end_job(&mut self, job: JobKind, finished: Finished) -> Result<(), Failure> {
        let running = self.running[job as usize].take();
        let running = running.ok_or_else(|| {
            Failure::new(
                Cause::RunnerLost,
                "the runner ended a job that it never had",
            )
        })?;
        self.note_end(running, finished);
        Ok(())
    }

    fn note_start(&mut self, job: JobKind, role: Role, command: &str, in_client: bool) {
        self.running[job as usize] = Some(Running {
            role,
            command: command.into(),
            in_client,
            since: Instant::now(),
        });
    }

    fn note_end(
        &mut self,
        Running {
            role,
            command,
            since,
            ..
        }: Running,
        finished: Finished,
    ) {
        let started_s = (since - self.began).as_secs_f64();
        self.steps.push(Step {
            role,
            command,
            started_s,
            finished,
            power_w: None,
            round: None,
        });
    }

    pub fn sandbox(&mut self, client: bool) -> &mut Sandbox {
        self.client
            .as_mut()
            .filter(|_| client)
            .unwrap_or(&mut self.arm)
    }

    pub fn is_serving(&self) -> bool {
        self.running[JobKind::Server as usize].is_some()
    }

    fn last(&self) -> &Finished {
        &self.steps.last().expect("a job has just ended").finished
    }
}
