//! Ends the processes that outlive their job, including those that left its process group.

use std::time::{Duration, Instant};

use crate::processes::children;
use crate::sys::{self, Reaped};

/// A killed process that holds tens of gigabytes of GPU memory can take this long to go.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The wait between two rounds of kills. A child's exit cuts it short.
const PAUSE: Duration = Duration::from_millis(5);

/// Kills every descendant of the runner and waits until they are gone.
///
/// The runner inherits orphans, so killing its children again and again reaches every generation.
pub fn kill_all() {
    let started = Instant::now();
    while started.elapsed() < TIMEOUT {
        match sys::reap() {
            Reaped::NoChildren => return,
            Reaped::Child(..) => {}
            Reaped::AllRunning => {
                for pid in children() {
                    sys::signal_process(pid, sys::SIGKILL);
                }
                sys::poll(&[], PAUSE);
            }
        }
    }
}
