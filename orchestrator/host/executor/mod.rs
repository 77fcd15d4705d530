//! Where launches happen.
//!
//! An executor has two halves, each behind a trait:
//!
//! - an [`ImageBuilder`] makes and keeps images;
//! - a [`SandboxStarter`] starts the runner in a fresh copy of an image.
//!
//! Everything that goes on inside a sandbox is the runner's work, and is the same for all
//! executors.
//!
//! # A new executor goes here
//!
//! 1. Give it a folder beside [`docker`], [`apptainer`] and [`process`], and implement the two
//!    traits and this file's [`Executor`]. The trait of that name in `released/` is only an
//!    adapter.
//! 2. Add a variant to [`ExecutorChoice`].
//! 3. Start it in `run/executors.rs`. The compiler points to each other `match` that needs a line.
//! 4. Describe it in docs/executors.md, and give it tests in `tests/cli`.
//!
//! Much of the work is shared already: [`folder_images`] keeps arms' trees as folders on the host,
//! [`children`] tracks runners that are child processes, [`install`] installs pinned packages and
//! engines, and [`BuildLog`] keeps a build's output.

pub mod apptainer;
mod build_log;
mod capture;
mod children;
mod choice;
#[allow(
    dead_code,
    reason = "the runner compiles this file too, and each side uses one half"
)]
#[path = "../../../runner-image/dialogue.rs"]
pub(crate) mod dialogue;
pub mod docker;
mod folder_images;
mod host_command;
mod images;
mod install;
mod kept_files;
mod kept_folder;
mod own_files;
pub mod process;
#[path = "../../../runner-image/protocol.rs"]
pub mod protocol;
mod runner;
mod runner_file;
mod sandboxes;
#[allow(
    dead_code,
    reason = "the runner compiles this file too, and each side uses one half"
)]
#[path = "../../../runner-image/tape.rs"]
pub(crate) mod tape;
mod workspace;

pub use self::build_log::{BuildCommand, BuildLog};
pub use self::capture::Captured;
pub use self::children::MemoryLimit;
pub use self::choice::{ExecutorChoice, ExecutorKind, Isolation};
pub use self::images::{BaseRequest, ImageBuilder, ImageId};
pub(crate) use self::install::REHEARSAL;
pub(crate) use self::kept_folder::remove_unused as remove_unused_folders;
pub(crate) use self::runner::Asked;
pub use self::runner::{Finished, Notice, Runner};
pub use self::runner_file::install_runner;
pub use self::sandboxes::{FILES_FOLDER, Sandbox, SandboxRequest, SandboxStarter, copy_own_files};
use crate::foundation::outcome::Failure;
use crate::input::task::Task;

/// A way to make images, paired with a way to start sandboxes from them.
///
/// Both halves report their own faults as a [`Failure`]. Such a fault ends one launch, and its
/// samples are stored as `infra_error`.
#[allow(
    async_fn_in_trait,
    reason = "one task drives an executor, so its futures need not be Send"
)]
pub trait Executor {
    const KIND: ExecutorChoice;

    /// What keeps this task's launches from the rest of the host.
    fn isolation(&self, _task: &Task) -> Isolation {
        Self::KIND.usual_isolation()
    }

    /// False if launches may run on any core, and not only on their slot's.
    fn keeps_to_its_cores(&self) -> bool {
        true
    }

    fn images(&self) -> &impl ImageBuilder;

    fn sandboxes(&self) -> &impl SandboxStarter;

    /// Looks for a fault of the host, such as a full disk. It is called after a failure, and a
    /// fault that it finds is reported in that failure's place.
    async fn host_fault(&self) -> Option<Failure>;

    /// Ends the sandboxes that an interrupted evaluation left running.
    async fn clean_up(&self);
}
