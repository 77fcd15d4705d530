//! Installs a task's pinned packages, and then its [`engine`]. Every executor runs the same
//! scripts, and reaches the package index in the way that the host does.

pub mod engine;
mod index;

pub use self::index::IndexAccess;
use crate::foundation::digest;
use crate::input::task::Pins;

pub const SCRIPT: &str = include_str!("install.sh");
/// Checks that a ready-made image holds the parent commit, and points its Python at the tree.
pub const ADOPT_SCRIPT: &str = include_str!("../../../../docker/adopt.py");
/// Begins the error of an installation that failed.
pub const FAILING: &str = "the pinned packages did not install";
/// In a rehearsal, the task's `args` have this as 1. The scripts then compile nothing.
pub const REHEARSAL: &str = "REHEARSAL";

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
