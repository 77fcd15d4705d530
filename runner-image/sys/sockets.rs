//! The calls that let one thread serve thousands of sockets.

use std::ffi::c_int;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use super::check;

pub const READABLE: u32 = 0x1;
pub const WRITABLE: u32 = 0x4;

const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const SOCK_STREAM: c_int = 1;
const CLOSE_ON_EXEC: c_int = 0o2000000;
const EINPROGRESS: i32 = 115;
const EPOLL_CTL_ADD: c_int = 1;
const EPOLL_CTL_DEL: c_int = 2;
const F_DUPFD: c_int = 0;
const RESERVED_DESCRIPTORS: c_int = 16_000;
const MOST_EVENTS: usize = 64;

/// C's `struct epoll_event`, which is packed on x86-64 alone.
#[derive(Clone, Copy, Default)]
#[repr(C)]
#[cfg_attr(target_arch = "x86_64", repr(packed))]
struct Event {
    events: u32,
    token: u64,
}

mod libc {
    use std::ffi::c_int;

    use super::Event;

    unsafe extern "C" {
        pub fn connect(fd: c_int, address: *const u8, length: u32) -> c_int;
        pub safe fn epoll_create1(flags: c_int) -> c_int;
        pub safe fn epoll_ctl(epoll: c_int, action: c_int, fd: c_int, event: &Event) -> c_int;
        pub fn epoll_wait(epoll: c_int, events: *mut Event, count: c_int, timeout: c_int) -> c_int;
        pub safe fn listen(fd: c_int, backlog: c_int) -> c_int;
        pub safe fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    }
}

/// A set of descriptors to wait on. One leaves the set when it is closed.
pub struct Epoll(OwnedFd);

impl Epoll {
    pub fn new() -> io::Result<Self> {
        owned(libc::epoll_create1(CLOSE_ON_EXEC)).map(Self)
    }

    /// Has [`Self::wait`] give `token` while `fd` is ready for one of `events`.
    pub fn add(&self, fd: &impl AsRawFd, token: u64, events: u32) -> io::Result<()> {
        self.control(EPOLL_CTL_ADD, fd, Event { events, token })
    }

    pub fn remove(&self, fd: &impl AsRawFd) -> io::Result<()> {
        self.control(EPOLL_CTL_DEL, fd, Event::default())
    }

    fn control(&self, action: c_int, fd: &impl AsRawFd, event: Event) -> io::Result<()> {
        check(libc::epoll_ctl(
            self.0.as_raw_fd(),
            action,
            fd.as_raw_fd(),
            &event,
        ))
    }

    /// Waits for some descriptors to be ready, and returns their tokens. A signal ends the wait
    /// with none.
    pub fn wait(&self) -> impl Iterator<Item = u64> + use<> {
        let mut events = [Event::default(); MOST_EVENTS];
        let no_timeout = -1;
        // SAFETY: the pointer and the count describe the array.
        let count = unsafe {
            libc::epoll_wait(
                self.0.as_raw_fd(),
                events.as_mut_ptr(),
                MOST_EVENTS as c_int,
                no_timeout,
            )
        };
        let ready = events.into_iter().take(count.max(0) as usize);
        ready.map(|event| event.token)
    }
}

/// A client may open all of its connections at once. The kernel cuts this to its own limit.
pub fn lengthen_queue(listener: &TcpListener) -> io::Result<()> {
    check(libc::listen(listener.as_raw_fd(), c_int::MAX))
}

/// Has the kernel make room for many descriptors now. In a process with threads it would stall for
/// milliseconds each time that it doubled its table. Under a lower limit this does nothing.
pub fn reserve_descriptors(any: &impl AsRawFd) {
    // SAFETY: the descriptor is open, and F_DUPFD takes one integer.
    let copy = unsafe { super::libc::fcntl(any.as_raw_fd(), F_DUPFD, RESERVED_DESCRIPTORS) };
    drop(owned(copy));
}

/// Returns before the server has accepted. Until it has, reading and writing would block.
pub fn begin_connecting(address: SocketAddr) -> io::Result<TcpStream> {
    // The bytes of C's `struct sockaddr_in` or `struct sockaddr_in6`.
    let mut bytes = [0; 28];
    let family = match address {
        SocketAddr::V4(address) => {
            bytes[4..8].copy_from_slice(&address.ip().octets());
            AF_INET
        }
        SocketAddr::V6(address) => {
            bytes[8..24].copy_from_slice(&address.ip().octets());
            AF_INET6
        }
    };
    bytes[..2].copy_from_slice(&family.to_ne_bytes());
    bytes[2..4].copy_from_slice(&address.port().to_be_bytes());

    let kind = SOCK_STREAM | CLOSE_ON_EXEC | super::O_NONBLOCK;
    let socket = owned(libc::socket(family.into(), kind, 0))?;
    // SAFETY: the pointer and the length describe the array.
    let result = unsafe { libc::connect(socket.as_raw_fd(), bytes.as_ptr(), bytes.len() as u32) };
    match check(result) {
        Err(error) if error.raw_os_error() != Some(EINPROGRESS) => Err(error),
        _ => Ok(socket.into()),
    }
}

/// Takes over the descriptor that a call has just returned.
fn owned(fd: c_int) -> io::Result<OwnedFd> {
    check(fd)?;
    // SAFETY: the descriptor is new, so it has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}
