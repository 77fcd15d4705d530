//! Shows that the engine is imported from the arm's tree, and not from a copy installed in the image.

use super::session::Session;
use crate::foundation::outcome::{Cause, Failure};
use crate::storage::observation::Role;

const SCRIPT: &str = include_str!("locate_engine.py");

pub async fn verify(session: &mut Session<'_>) -> Result<(), Failure> {
    let Some(module) = &session.task.engine_module else {
        return Ok(());
    };
    let command = format!("{} {module}", super::python_command(session.task, SCRIPT));
    let answer = &session
        .require(Role::Import, &command, "the search for the engine")
        .await?
        .answer;
    match String::from_utf8_lossy(&answer.bytes)
        .lines()
        .find_map(|line| line.strip_prefix("outside: "))
    {
        Some(place) => Err(Failure::new(
            Cause::WrongEngine,
            format!(
                "`{module}` is imported from {place}, not from the arm's tree; install the tree as editable or set PYTHONPATH"
            ),
        )),
        None => Ok(()),
    }
}
