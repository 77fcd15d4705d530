//! Runs a task's check in an arm's untimed launch.

use super::session::{Session, Side};
use super::{ArmLaunch, coverage, python_command};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::protocol::Ending;
use crate::storage::observation::Role;

/// Prints a server's greedy replies to fixed prompts.
const COMPLETIONS: &str = include_str!("completions.py");

pub async fn run_built_in(session: &mut Session<'_>, launch: ArmLaunch<'_>) -> Result<(), Failure> {
    let command = python_command(session.task, COMPLETIONS);
    run(session, &command, Side::Client, launch).await
}

/// The task's own check may import the engine, and must then get the arm's.
///
/// What the engine prints is no answer. So if the output is not the reference's, the check runs
/// again with the engine's printing kept out of it, and that run counts.
pub async fn run_own(
    session: &mut Session<'_>,
    command: &str,
    launch: ArmLaunch<'_>,
) -> Result<(), Failure> {
    run(session, command, Side::Arm, launch).await?;
    let finished = session.last();
    let output = &finished.answer.bytes;
    if launch.is_of_reference() {
        launch.arm.check_output.get_or_init(|| output.clone());
    }

    let has_printed_more = launch
        .reference
        .check_output
        .get()
        .is_some_and(|expected| output.len() > expected.len());
    if has_printed_more && finished.ending == Ending::Exited(0) {
        coverage::silence_engine(session).await?;
        run(session, command, Side::Arm, launch).await?;
    }
    Ok(())
}

/// A check that exits with an error has given a wrong answer, and the verdict deals with that.
///
/// The launch itself fails in two cases: the check hangs, or this arm is the reference, so that the
/// others have no answer to be compared with.
async fn run(
    session: &mut Session<'_>,
    command: &str,
    side: Side,
    launch: ArmLaunch<'_>,
) -> Result<(), Failure> {
    session.run(Role::Check, command, side).await?;
    match session.require_success("the check") {
        Err(failure) if failure.cause == Cause::Timeout => Err(failure),
        Err(failure) if launch.is_of_reference() => {
            Err(Failure::new(Cause::CheckFailed, failure.error))
        }
        _ => Ok(()),
    }
}
