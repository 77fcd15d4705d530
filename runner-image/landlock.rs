//! Keeps the runner, and all that it starts, from every file but those that it is given.
//!
//! Landlock needs no privilege, so it works in a rented pod. The numbers are from
//! `linux/landlock.h`.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::sys;

const EXECUTE: u64 = 1 << 0;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_FOLDER: u64 = 1 << 3;
const MAKE_CHARACTER_DEVICE: u64 = 1 << 6;
const MAKE_BLOCK_DEVICE: u64 = 1 << 11;
/// The rights of version 2: to read, write, make, remove and move each kind of file.
const BASIC_RIGHTS: u64 = (1 << 14) - 1;
const TRUNCATE: u64 = 1 << 14;
const CONNECT_TO_SOCKET: u64 = 1 << 16;

const READING: u64 = EXECUTE | READ_FILE | READ_FOLDER;
/// Root could make a device file for the whole disk, and read everything through that.
const WRITING: u64 = !(MAKE_CHARACTER_DEVICE | MAKE_BLOCK_DEVICE);
/// The kernel refuses any other right for what is not a folder.
const RIGHTS_OF_A_FILE: u64 = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | CONNECT_TO_SOCKET;

/// No signal, and no connection to an abstract socket, reaches a process outside.
const SCOPES: u64 = 0b11;

/// Version 1 forbids moving a file to another folder, which Triton's cache does.
const LEAST_VERSION: u32 = 2;
const VERSION_WITH_TRUNCATE: u32 = 3;
const VERSION_WITH_SCOPES: u32 = 6;
const VERSION_WITH_SOCKETS: u32 = 9;

/// Opens a path without reading it, so that a device or a socket can be named too.
const O_PATH: i32 = 0o1000_0000;

pub fn is_available() -> bool {
    sys::landlock_version() >= LEAST_VERSION
}

/// Each path stands for all that lies below it. One that does not exist is passed over.
pub fn restrict(readable: &[PathBuf], writable: &[PathBuf]) -> io::Result<()> {
    let version = sys::landlock_version();
    let mut handled = BASIC_RIGHTS;
    if version >= VERSION_WITH_TRUNCATE {
        handled |= TRUNCATE;
    }
    if version >= VERSION_WITH_SOCKETS {
        handled |= CONNECT_TO_SOCKET;
    }
    let scopes = if version >= VERSION_WITH_SCOPES {
        SCOPES
    } else {
        0
    };

    let rules = sys::landlock_create(handled, scopes)?;
    for path in readable {
        allow(&rules, path, READING)?;
    }
    for path in writable {
        allow(&rules, path, handled & WRITING)?;
    }
    sys::landlock_enforce(&rules)
}

fn allow(rules: &OwnedFd, path: &Path, mut rights: u64) -> io::Result<()> {
    let Ok(place) = File::options().read(true).custom_flags(O_PATH).open(path) else {
        return Ok(());
    };
    if !place.metadata()?.is_dir() {
        rights &= RIGHTS_OF_A_FILE;
    }
    sys::landlock_allow(rules, &place, rights)
}
