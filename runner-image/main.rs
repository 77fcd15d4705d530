//! `evalk-runner SECONDS` supervises one launch from inside its container or working folder.
//!
//! It starts commands in the current folder as evalk requests them, and reports their output, their
//! readiness and their end. It stops them SECONDS after the first one began. When its standard
//! input closes, it kills everything that it started and exits.
//!
//! `protocol` and `dialogue` define the messages, and `supervisor` is the loop that serves them.
//! `build.rs` compiles this program with rustc alone, so it can use no crates.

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

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use crate::protocol::Reply;
use crate::supervisor::Supervisor;

fn main() -> ExitCode {
    let Some(time_limit) = time_limit_argument() else {
        eprintln!("usage: evalk-runner SECONDS");
        return ExitCode::from(2);
    };

    let result = Supervisor::new(time_limit).and_then(Supervisor::run);
    strays::kill_all();

    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // If evalk is gone, there is nobody left to tell.
            let _ = send(&Reply::Error(error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn time_limit_argument() -> Option<Duration> {
    let seconds: u32 = env::args().nth(1)?.parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

/// Sends a reply to evalk, over standard output.
fn send(reply: &Reply) -> io::Result<()> {
    send_frame(&reply.encode())
}

fn send_frame(frame: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(frame)?;
    stdout.flush()
}
