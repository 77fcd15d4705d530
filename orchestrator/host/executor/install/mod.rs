//! Installs a task's pinned packages. Every executor runs the same script, and reaches the package
//! index in the way that the host does.

mod index;

pub use self::index::IndexAccess;
use crate::foundation::digest;
use crate::input::task::Pins;

pub const SCRIPT: &str = include_str!("install.sh");

/// Equal for two tasks that can share an environment.
pub fn key(pins: Pins) -> String {
    digest::key(&(SCRIPT, pins))
}

/// The contents of the file of requirements.
pub fn requirements(pins: Pins) -> String {
    pins.packages.join("\n") + "\n"
}

/// Names the installation in a build's log.
pub fn describe(pins: Pins) -> String {
    format!(
        "install {} pinned packages for Python {}",
        pins.packages.len(),
        pins.python
    )
}
