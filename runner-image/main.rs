//! `evalk-runner SECONDS` supervises one launch from inside its container or working folder.
//!
//! It starts commands in the current folder as evalk requests them, reports their output, readiness and end, and stops
//! them SECONDS after the first began. When its standard input closes it kills everything that it started and exits.

mod channel;
#[allow(
    dead_code,
    reason = "evalk compiles this file too, and each side uses one half"
)]
mod dialogue;
mod files;
mod job;
#[allow(
    dead_code,
    reason = "evalk compiles this file too, and each side uses one half"
)]
mod protocol;
mod readiness;
mod strays;
mod supervisor;
mod sys;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use protocol::Reply;
use supervisor::Supervisor;

fn main() -> ExitCode {
    let Some(seconds) = std::env::args()
        .nth(1)
        .and_then(|word| word.parse::<u32>().ok())
    else {
        eprintln!("usage: evalk-runner SECONDS");
        return ExitCode::from(2);
    };
    let result = Supervisor::new(Duration::from_secs(seconds.into())).and_then(Supervisor::run);
    strays::kill_all();
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = send(&Reply::Error(error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn send(reply: &Reply) -> io::Result<()> {
    send_frame(&reply.encode())
}

fn send_frame(frame: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(frame)?;
    stdout.flush()
}
