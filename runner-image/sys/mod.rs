//! The few Linux calls that the standard library lacks. All of the runner's `unsafe` is here
//! and in [`sockets`].

pub mod sockets;

use std::ffi::{c_int, c_long, c_short, c_ulong};
use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::time::Duration;

pub const SIGKILL: c_int = 9;
pub const SIGTERM: c_int = 15;
pub const SIGCONT: c_int = 18;
pub const SIGSTOP: c_int = 19;
const SIGHUP: c_int = 1;
const SIGINT: c_int = 2;
const SIGCHLD: c_int = 17;

const PR_SET_PDEATHSIG: c_int = 1;
const PR_SET_NO_NEW_PRIVS: c_int = 38;
const PR_SET_DUMPABLE: c_int = 4;
const PR_SET_CHILD_SUBREAPER: c_int = 36;
const F_SETFL: c_int = 4;
const O_NONBLOCK: c_int = 0o4000;
const WNOHANG: c_int = 1;
const POLLIN: c_short = 1;
const RLIMIT_NOFILE: c_int = 7;

const SYS_LANDLOCK_CREATE_RULESET: c_long = 444;
const SYS_LANDLOCK_ADD_RULE: c_long = 445;
const SYS_LANDLOCK_RESTRICT_SELF: c_long = 446;
const LANDLOCK_CREATE_RULESET_VERSION: c_ulong = 1;
const LANDLOCK_RULE_PATH_BENEATH: c_ulong = 1;

/// Some hosts allow a billion open files. A program that closes every possible descriptor before it
/// starts another would then take minutes.
const AMPLE_OPEN_FILES: c_ulong = 1 << 20;

/// C's `struct pollfd`.
#[repr(C)]
struct PollFd {
    fd: c_int,
    events: c_short,
    revents: c_short,
}

/// C's `struct rlimit`.
#[repr(C)]
#[derive(Default)]
struct Limit {
    soft: c_ulong,
    hard: c_ulong,
}

/// C's `struct landlock_path_beneath_attr`.
#[repr(C, packed)]
struct PathRule {
    rights: u64,
    fd: c_int,
}

mod libc {
    use std::ffi::{c_int, c_long, c_ulong};

    unsafe extern "C" {
        pub safe fn kill(pid: c_int, signal: c_int) -> c_int;
        pub fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
        pub safe fn getrlimit(resource: c_int, limit: &mut super::Limit) -> c_int;
        pub safe fn setrlimit(resource: c_int, limit: &super::Limit) -> c_int;
        pub fn poll(fds: *mut super::PollFd, count: c_ulong, timeout_ms: c_int) -> c_int;
        pub fn prctl(option: c_int, ...) -> c_int;
        pub fn signal(signal: c_int, handler: extern "C" fn(c_int)) -> usize;
        pub safe fn setsid() -> c_int;
        pub fn syscall(number: c_long, ...) -> c_long;
        pub fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
        pub fn write(fd: c_int, bytes: *const u8, count: usize) -> isize;
    }
}

/// The writing end of the pipe that wakes the event loop.
static WAKE_FD: AtomicI32 = AtomicI32::new(-1);
static ASKED_TO_TERMINATE: AtomicBool = AtomicBool::new(false);

/// Prepares this process to supervise others. Returns a pipe that becomes readable on a signal or
/// on [`wake`].
///
/// The process becomes a subreaper, so it inherits its descendants' orphans. It also stops being
/// dumpable, which closes `/proc/<pid>/fd` to the jobs. They could otherwise forge its replies.
pub fn become_supervisor() -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    set_nonblocking(&reader)?;
    set_nonblocking(&writer)?;
    WAKE_FD.store(writer.into_raw_fd(), SeqCst);

    // SAFETY: both options take one integer, and `on_signal` is async-signal-safe.
    unsafe {
        check(libc::prctl(PR_SET_CHILD_SUBREAPER, 1 as c_ulong))?;
        check(libc::prctl(PR_SET_DUMPABLE, 0 as c_ulong))?;
        for signal in [SIGCHLD, SIGHUP, SIGINT, SIGTERM] {
            libc::signal(signal, on_signal);
        }
    }
    Ok(reader)
}

/// Lets this process and its jobs open as many files as the host allows.
///
/// Docker 29 and most shells start with 1,024, and vLLM's client opens a socket for each request.
pub fn raise_open_file_limit() -> io::Result<()> {
    let mut limit = Limit::default();
    check(libc::getrlimit(RLIMIT_NOFILE, &mut limit))?;
    let wanted = limit.hard.min(AMPLE_OPEN_FILES);
    if limit.soft >= wanted {
        return Ok(());
    }
    limit.soft = wanted;
    check(libc::setrlimit(RLIMIT_NOFILE, &limit))
}

/// A signal handler may do very little. This one only sets an atomic and writes to a pipe.
extern "C" fn on_signal(signal: c_int) {
    if signal != SIGCHLD {
        ASKED_TO_TERMINATE.store(true, SeqCst);
    }
    wake();
}

/// Ends the event loop's sleep, from another thread or from a signal handler.
pub fn wake() {
    // SAFETY: the buffer holds the one byte. A full pipe wakes its reader anyway, so the result
    // does not matter.
    unsafe { libc::write(WAKE_FD.load(SeqCst), [0].as_ptr(), 1) };
}

/// Whether SIGHUP, SIGINT or SIGTERM has arrived.
pub fn asked_to_terminate() -> bool {
    ASKED_TO_TERMINATE.load(SeqCst)
}

pub fn set_nonblocking(fd: &impl AsFd) -> io::Result<()> {
    // SAFETY: the descriptor is open, and F_SETFL takes one integer.
    check(unsafe { libc::fcntl(fd.as_fd().as_raw_fd(), F_SETFL, O_NONBLOCK) })
}

/// Waits until one of `fds` can be read, a signal arrives or the time is up. Returns for each
/// whether it can be read.
pub fn poll(fds: &[BorrowedFd<'_>], timeout: Duration) -> Vec<bool> {
    let mut fds: Vec<_> = fds
        .iter()
        .map(|fd| PollFd {
            fd: fd.as_raw_fd(),
            events: POLLIN,
            revents: 0,
        })
        .collect();
    // Rounding down would wake the caller just before its timer is due.
    let timeout_ms = c_int::try_from(timeout.as_millis() + 1).unwrap_or(c_int::MAX);

    // SAFETY: the pointer and the count describe the vector. After an error every `revents` is
    // still 0.
    unsafe { libc::poll(fds.as_mut_ptr(), fds.len() as c_ulong, timeout_ms) };
    fds.iter().map(|fd| fd.revents != 0).collect()
}

pub fn signal_process(pid: u32, signal: c_int) {
    libc::kill(pid as c_int, signal);
}

pub fn signal_group(leader: u32, signal: c_int) {
    libc::kill(-(leader as c_int), signal);
}

pub enum Reaped {
    /// The process id and the status of a child that has exited.
    Child(u32, ExitStatus),
    AllRunning,
    NoChildren,
}

/// Collects one child that has exited, without waiting.
pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    match unsafe { libc::waitpid(-1, &raw mut status, WNOHANG) } {
        -1 => Reaped::NoChildren,
        0 => Reaped::AllRunning,
        pid => Reaped::Child(pid as u32, ExitStatus::from_raw(status)),
    }
}

/// Leaves the terminal's process group too, so that Ctrl-C reaches evalk alone.
pub fn start_session() -> io::Result<()> {
    check(libc::setsid())
}

/// Has the command's process get SIGTERM when this one ends.
pub fn terminate_with_parent(command: &mut Command) {
    // SAFETY: prctl is async-signal-safe, and this option takes one integer.
    unsafe {
        command.pre_exec(|| check(libc::prctl(PR_SET_PDEATHSIG, SIGTERM as c_ulong)));
    }
}

/// 0 if the kernel has no Landlock, or a container's filter hides it.
pub fn landlock_version() -> u32 {
    let none: c_ulong = 0;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe {
        libc::syscall(
            SYS_LANDLOCK_CREATE_RULESET,
            none,
            none,
            LANDLOCK_CREATE_RULESET_VERSION,
        )
    };
    version.try_into().unwrap_or(0)
}

/// Makes a set of rules that forbids these rights to files, and has these scopes.
pub fn landlock_create(rights: u64, scopes: u64) -> io::Result<OwnedFd> {
    let network_rights = 0;
    let attributes = [rights, network_rights, scopes];
    let size = size_of_val(&attributes);
    // SAFETY: the array is C's `struct landlock_ruleset_attr`, and the new descriptor has no owner.
    unsafe {
        let fd = libc::syscall(
            SYS_LANDLOCK_CREATE_RULESET,
            attributes.as_ptr(),
            size,
            0 as c_ulong,
        );
        check(fd as c_int)?;
        Ok(OwnedFd::from_raw_fd(fd as c_int))
    }
}

pub fn landlock_allow(rules: &OwnedFd, place: &File, rights: u64) -> io::Result<()> {
    let rule = PathRule {
        rights,
        fd: place.as_raw_fd(),
    };
    let rules = c_long::from(rules.as_raw_fd());
    let kind = LANDLOCK_RULE_PATH_BENEATH;
    // SAFETY: both descriptors are open, and the rule outlives the call.
    let result = unsafe {
        libc::syscall(
            SYS_LANDLOCK_ADD_RULE,
            rules,
            kind,
            &raw const rule,
            0 as c_ulong,
        )
    };
    check(result as c_int)
}

/// Binds the calling thread, and all that it starts later, for good.
pub fn landlock_enforce(rules: &OwnedFd) -> io::Result<()> {
    let rules = c_long::from(rules.as_raw_fd());
    let none: c_ulong = 0;
    // SAFETY: both calls take only integers.
    unsafe {
        check(libc::prctl(
            PR_SET_NO_NEW_PRIVS,
            1 as c_ulong,
            none,
            none,
            none,
        ))?;
        check(libc::syscall(SYS_LANDLOCK_RESTRICT_SELF, rules, none) as c_int)
    }
}

/// Turns C's -1 into the error in `errno`.
fn check(result: c_int) -> io::Result<()> {
    if result == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
