//! The steps that turn a sandbox of another image into an arm's: its changes, and their build.

use super::session::{Session, Side};
use crate::analysis::parse::Lines;
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::protocol::{FileCopy, Request};
use crate::storage::observation::Role;
use crate::trees::patch::Changes;

pub async fn write_changes(session: &mut Session<'_>, changes: &Changes) -> Result<(), Failure> {
    let runner = &mut session.arm.runner;
    // Removals go first, since a file may give way to a folder of the same name.
    for (path, file) in changes {
        if file.is_none() {
            runner.send(&Request::Remove { path: path.clone() }).await?;
        }
    }
    for (path, file) in changes {
        if let Some(file) = file {
            let copy = FileCopy {
                path: path.clone(),
                mode: file.mode,
                modified: 0,
                contents: file.contents.clone(),
            };
            runner.send(&Request::Put(copy)).await?;
        }
    }
    Ok(())
}

pub async fn run(session: &mut Session<'_>, command: &str) -> Result<(), Failure> {
    session.run(Role::Build, command, Side::Arm).await?;
    let Err(failure) = session.require_success("the build") else {
        return Ok(());
    };
    if matches!(failure.cause, Cause::DiskFull | Cause::Timeout) {
        return Err(failure);
    }
    // Build tools bury the compiler's complaint under their own.
    let lines = Lines::new(&session.last().log.bytes);
    let complaint = lines
        .iter()
        .find(|line| line.contains(": error") || line.contains(": fatal error"));
    Err(Failure::new(
        Cause::BuildFailed,
        complaint.unwrap_or(&failure.error),
    ))
}
