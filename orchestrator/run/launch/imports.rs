//! Shows that the engine is imported from the arm's tree, and not from a copy in the image.

use super::python_command;
use super::session::{Session, Side};
use crate::foundation::outcome::{Cause, Failure};
use crate::storage::observation::Role;

/// Prints `outside: PATH` if the module would be imported from anywhere but the tree.
const SCRIPT: &str = include_str!("locate_engine.py");

pub async fn verify(session: &mut Session<'_>, module: &str) -> Result<(), Failure> {
    let command = format!("{} {module}", python_command(session.task, SCRIPT));
    session.run(Role::Import, &command, Side::Arm).await?;
    session.require_success("the search for the engine")?;

    let answer = String::from_utf8_lossy(&session.last().answer.bytes);
    let Some(place) = answer
        .lines()
        .find_map(|line| line.strip_prefix("outside: "))
    else {
        return Ok(());
    };
    let problem = format!(
        "`{module}` is imported from {place}, not from the arm's tree; \
         install the tree as editable or set PYTHONPATH"
    );
    Err(Failure::new(Cause::WrongEngine, problem))
}
