//! Turns the way that a job ended, and its log, into a failure.

use std::time::Duration;

use crate::analysis::parse::{Lines, diagnose, last_words};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::Finished;
use crate::host::executor::protocol::Ending;
use crate::input::task::Task;
use crate::storage::observation::{Role, Step};

/// How SIGKILL shows: as the signal, or as the exit code of a shell whose child got it.
const KILLED: [Ending; 2] = [Ending::Signalled(9), Ending::Exited(128 + 9)];

/// Fails unless the job exited with 0. `what` names the job in a sentence.
pub fn require_success(job: &Finished, limit: Duration, what: &str) -> Result<(), Failure> {
    match job.ending {
        Ending::Exited(0) => Ok(()),
        Ending::TimedOut => Err(timeout(job, limit, &format!("{what} did not finish"))),
        _ => Err(death(job, what)),
    }
}

/// A launch has run out of time if its server has, whatever a client made of that.
pub fn require_server_in_time(commands: &[Step], limit: Duration) -> Result<(), Failure> {
    for command in commands {
        if command.role == Role::Server && command.finished.ending == Ending::TimedOut {
            return require_success(&command.finished, limit, "the server's work");
        }
    }
    Ok(())
}

/// The failure of a script's process that ended when it should have replied.
pub fn unanswered(job: &Finished, limit: Duration) -> Failure {
    if let Err(failure) = require_success(job, limit, "it") {
        return failure;
    }
    let problem = format!("its process exited without an answer{}", last_line(job));
    Failure::new(Cause::NoMetrics, problem)
}

/// The failure of a server that ended before it was ready.
pub fn never_ready(server: &Finished, limit: Duration) -> Failure {
    match server.ending {
        Ending::TimedOut => timeout(server, limit, "the server was not ready"),
        _ => server_death(server),
    }
}

/// A client sees only that its requests failed. This looks for the reason in the server's log.
pub fn with_server_log(failure: Failure, commands: &[Step], task: &Task) -> Failure {
    let Some(server) = server_of_last_round(commands, task) else {
        return failure;
    };
    if failure.cause == Cause::RunnerLost {
        return failure;
    }
    let was_stopped_by_runner = matches!(server.ending, Ending::Stopped | Ending::TimedOut);
    if !was_stopped_by_runner {
        return server_death(server);
    }

    let Some(found) = diagnose(&Lines::new(&server.log.bytes)) else {
        return failure;
    };
    if matches!(
        found.cause,
        Cause::Oom | Cause::ServerCrashed | Cause::DiskFull
    ) {
        return found;
    }
    let problem = format!("{}; the server logged `{}`", failure.error, found.error);
    Failure::new(failure.cause, problem)
}

/// The server, if the launch ended with it and a round of its client, in either order.
fn server_of_last_round<'c>(commands: &'c [Step], task: &Task) -> Option<&'c Finished> {
    let last_two = commands.last_chunk::<2>()?;
    let server = last_two
        .iter()
        .find(|command| command.role == Role::Server)?;
    let (position, _) = last_two.iter().find_map(|command| command.round.as_ref())?;
    task.workload(*position)
        .is_served()
        .then_some(&server.finished)
}

fn timeout(job: &Finished, limit: Duration, what: &str) -> Failure {
    let problem = format!(
        "{what} within the limit of {} s{}",
        limit.as_secs(),
        last_line(job)
    );
    Failure::new(Cause::Timeout, problem)
}

/// Any end of a server by itself is a failure. vLLM's exits with 0 when its engine crashes.
fn server_death(server: &Finished) -> Failure {
    let mut failure = death(server, "the server");
    if failure.cause == Cause::Crashed {
        failure.cause = Cause::ServerCrashed;
    }
    failure
}

fn death(job: &Finished, what: &str) -> Failure {
    if job.ending == Ending::OutOfMemory {
        let problem = format!("{what} was killed at its memory limit{}", last_line(job));
        return Failure::new(Cause::Oom, problem);
    }
    if let Some(found) = diagnose(&Lines::new(&job.log.bytes)) {
        return found;
    }
    let how = match job.ending {
        Ending::Stopped => "was stopped".into(),
        ending if KILLED.contains(&ending) => "was killed, as happens when memory runs out".into(),
        ending => format!("ended with {ending}"),
    };
    Failure::new(Cause::Crashed, format!("{what} {how}{}", last_line(job)))
}

/// The end of a sentence that quotes the job's last line.
fn last_line(job: &Finished) -> String {
    last_words(&Lines::new(&job.log.bytes))
}
