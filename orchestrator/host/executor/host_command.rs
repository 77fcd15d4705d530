//! Runs a command on the host as a part of a build, and keeps its output in the build's log.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::BuildLog;
use super::build_log::BuildOutput;
use super::protocol::Ending;
use crate::foundation::outcome::{Cause, Failure};

/// A command whose errors go to its standard output, so that all its lines stay in order.
pub fn new(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"exec "$@" 2>&1"#, "sh"]).arg(program);
    command
}

/// `what` names the command in the log. `failing` begins the error if the command fails.
pub async fn run(
    command: Command,
    what: &str,
    failing: &str,
    log: &BuildLog,
) -> Result<(), Failure> {
    let mut output = log.begin(what);
    let ending = run_to_end(command, &mut output)
        .await
        .map_err(failed(what))?;
    let complaint = output.complaint();
    let wrong_image = output.wrong_image();
    log.end(output, ending);

    if ending == Ending::Exited(0) {
        return Ok(());
    }
    if let Some(failure) = wrong_image {
        return Err(failure);
    }
    let problem = format!("{failing}: {complaint}");
    Err(Failure::new(Cause::ImageUnavailable, problem))
}

async fn run_to_end(mut command: Command, output: &mut BuildOutput) -> io::Result<Ending> {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut stdout = child.stdout.take().expect("it was piped");
    let mut piece = Vec::new();
    while stdout.read_buf(&mut piece).await? > 0 {
        output.push(&piece);
        piece.clear();
    }

    let status = child.wait().await?;
    Ok(match status.code() {
        Some(code) => Ending::Exited(code),
        None => Ending::Signalled(status.signal().unwrap_or_default()),
    })
}

/// For `map_err`. `operation` finishes the sentence "cannot ...".
pub fn failed(operation: &str) -> impl Fn(io::Error) -> Failure + '_ {
    move |error| {
        Failure::new(
            Cause::ExecutorFailed,
            format!("cannot {operation}: {error}"),
        )
    }
}
