//! Shows that the engine is imported from the arm's tree, and not from a copy installed in the image.

use super::session::Session;
use crate::command_line::CommandLine;
use crate::observation::Role;
use crate::outcome::{Cause, Failure};
use crate::task::Task;

const SCRIPT: &str = include_str!("locate_engine.py");

pub async fn verify(session: &mut Session<'_>) -> Result<(), Failure> {
    let Some(module) = &session.task.engine_module else { return Ok(()) };
    let script = shlex::try_quote(SCRIPT).expect("the script holds no NUL");
    let command = format!("{} -c {script} {module}", interpreter(session.task));
    let answer = &session.require(Role::Import, &command, "the search for the engine").await?.answer;
    match String::from_utf8_lossy(&answer.bytes).lines().find_map(|line| line.strip_prefix("outside: ")) {
        Some(place) => Err(Failure::new(
            Cause::WrongEngine,
            format!(
                "`{module}` is imported from {place}, not from the arm's tree; install the tree as editable or set PYTHONPATH"
            ),
        )),
        None => Ok(()),
    }
}

/// The Python that the task's commands use.
fn interpreter(task: &Task) -> String {
    let is_python = |word: &&str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        !word.contains(['=', ' ']) && name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python"
    };
    let named = task.commands().find_map(|command| CommandLine::new(command).words().find(is_python).map(String::from));
    named.unwrap_or_else(|| "python3".into())
}
