//! How a task's pinned packages are installed: one script for every executor, with the host's own way to the index.

mod index;

pub use self::index::IndexAccess;
use crate::input::task::Pins;

pub const SCRIPT: &str = include_str!("install.sh");

/// Equal for two tasks that can share an environment.
pub fn key(pins: Pins) -> String {
    crate::foundation::digest::key(&(SCRIPT, pins))
}

/// The contents of the file of requirements.
pub fn requirements(pins: Pins) -> String {
    pins.packages.join("\n") + "\n"
}
