//! Stands between evalk and a runner that has no container, and cleans up if the runner is killed.
//!
//! A container's processes end with its first one. On the host, a killed runner's jobs would run
//! on. The keeper inherits them instead, and kills them.

use std::env;
use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use crate::strays;
use crate::sys::{self, Reaped};

/// A signal ends each wait long before this.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Starts the runner with these arguments, and returns once nothing of it is left.
pub fn run(arguments: &[OsString]) -> io::Result<ExitCode> {
    // If both are killed at once, evalk finds what is left by this session.
    sys::start_session()?;
    let mut wakeups = sys::become_supervisor()?;

    let mut command = Command::new(env::current_exe()?);
    command.args(arguments).process_group(0);
    sys::terminate_with_parent(&mut command);
    let runner = command.spawn()?.id();

    let mut code = ExitCode::FAILURE;
    while !sys::asked_to_terminate() {
        match sys::reap() {
            Reaped::Child(pid, status) if pid == runner => {
                if status.success() {
                    code = ExitCode::SUCCESS;
                }
                break;
            }
            Reaped::Child(..) => {}
            Reaped::NoChildren => break,
            Reaped::AllRunning => {
                sys::poll(&[wakeups.as_fd()], LONGEST_SLEEP);
                let _ = wakeups.read(&mut [0; 256]);
            }
        }
    }
    strays::kill_all();
    Ok(code)
}
