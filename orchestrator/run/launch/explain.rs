//! Turns the way that a job ended, and its log, into a failure.

use std::time::Duration;

use crate::analysis::parse::{Lines, diagnose, last_words};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::Finished;
use crate::host::executor::protocol::Ending;

/// How SIGKILL shows: as the signal, or as the exit code of a shell whose child got it.
const KILLED: [Ending; 2] = [Ending::Signalled(9), Ending::Exited(128 + 9)];

/// The failure of a job that did not exit 0. `what` names it in a sentence.
pub fn bad_ending(job: &Finished, limit: Duration, what: &str) -> Option<Failure> {
    let lines = || Lines::new(&job.log.bytes);
    match job.ending {
        Ending::Exited(0) => None,
        Ending::TimedOut => Some(timeout(&format!("{what} did not finish"), limit, &lines())),
        ending => Some(death(what, ending, &lines())),
    }
}

/// The failure of a script's process that ended when it should have replied.
pub fn unanswered(job: &Finished, limit: Duration) -> Failure {
    bad_ending(job, limit, "it").unwrap_or_else(|| {
        let last_words = last_words(&Lines::new(&job.log.bytes));
        Failure::new(
            Cause::NoMetrics,
            format!("its process exited without an answer{last_words}"),
        )
    })
}

pub fn never_ready(server: &Finished, limit: Duration) -> Failure {
    let lines = Lines::new(&server.log.bytes);
    match server.ending {
        Ending::TimedOut => timeout("the server was not ready", limit, &lines),
        ending => server_death(ending, &lines),
    }
}

/// A client sees only that its requests failed. Why they did is in the server's log.
pub fn with_server_log(round: Failure, server: &Finished) -> Failure {
    let lines = Lines::new(&server.log.bytes);
    match (server.ending, diagnose(&lines)) {
        _ if round.cause == Cause::RunnerLost => round,
        (Ending::Exited(_) | Ending::Signalled(_) | Ending::OutOfMemory, _) => {
            server_death(server.ending, &lines)
        }
        (_, Some(found))
            if matches!(
                found.cause,
                Cause::Oom | Cause::ServerCrashed | Cause::DiskFull
            ) =>
        {
            found
        }
        (_, Some(found)) => Failure::new(
            round.cause,
            format!("{}; the server logged `{}`", round.error, found.error),
        ),
        (_, None) => round,
    }
}

fn timeout(what: &str, limit: Duration, lines: &Lines) -> Failure {
    Failure::new(
        Cause::Timeout,
        format!(
            "{what} within the limit of {} s{}",
            limit.as_secs(),
            last_words(lines)
        ),
    )
}

/// A server has no good way to end by itself: a crashed engine makes vLLM's exit 0.
fn server_death(ending: Ending, lines: &Lines) -> Failure {
    let failure = death("the server", ending, lines);
    Failure {
        cause: if failure.cause == Cause::Crashed {
            Cause::ServerCrashed
        } else {
            failure.cause
        },
        ..failure
    }
}

fn death(what: &str, ending: Ending, lines: &Lines) -> Failure {
    let how = match ending {
        Ending::OutOfMemory => {
            return Failure::new(
                Cause::Oom,
                format!(
                    "{what} was killed at its container's memory limit{}",
                    last_words(lines)
                ),
            );
        }
        Ending::Stopped => "was stopped".into(),
        _ if KILLED.contains(&ending) => "was killed, as happens when memory runs out".into(),
        _ => format!("ended with {ending}"),
    };
    diagnose(lines).unwrap_or_else(|| {
        Failure::new(Cause::Crashed, format!("{what} {how}{}", last_words(lines)))
    })
}
