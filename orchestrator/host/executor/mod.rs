//! Where launches happen. An executor makes images and sandboxes; all that goes on in a sandbox is the runner's work.

mod capture;
#[allow(
    dead_code,
    reason = "the runner compiles this file too, and each side uses one half"
)]
#[path = "../../../runner-image/dialogue.rs"]
pub(crate) mod dialogue;
pub mod docker;
mod install;
pub mod process;
#[path = "../../../runner-image/protocol.rs"]
pub mod protocol;
mod runner;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::capture::Captured;
use self::protocol::{FileCopy, Request};
pub(crate) use self::runner::Asked;
pub use self::runner::{Finished, Notice, Runner, install_runner};
use crate::foundation::outcome::Failure;
use crate::host::slot::{Cores, Slot};
use crate::input::task::{OwnFiles, Task};
use crate::trees::git::{Snapshot, TreeId};
use crate::trees::patch::Changes;

/// Where a sandbox has the task's own files, beside the tree.
pub(crate) const FILES_FOLDER: &str = "files";

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    clap::ValueEnum,
    sqlx::Type,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum ExecutorKind {
    /// A fresh container for each launch
    Docker,
    /// A process group on this host, with no isolation from the patches
    Process,
}

/// A file system from which sandboxes start, named as its executor names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ImageId(pub String);

/// A fresh copy of an image, with a runner waiting in the root of its tree.
pub struct Sandbox {
    pub id: String,
    pub runner: Runner,
    /// The port for a server. A sandbox that was started beside another shares it.
    pub port: u16,
    /// An empty folder `cache` may be made in this one, beside the tree.
    pub root: String,
    /// Where the data sets are, as seen from inside.
    pub data: String,
    /// The Hub's cache, as seen from inside.
    pub models: String,
}

#[derive(Clone, Copy)]
pub struct SandboxRequest<'a> {
    pub image: &'a ImageId,
    pub limit: Duration,
    pub slot: &'a Slot,
    /// Folders in the Hub's cache.
    pub models: &'a [PathBuf],
    /// Join this sandbox's network instead of having none.
    pub beside: Option<&'a Sandbox>,
}

#[derive(Clone, Copy)]
pub struct BaseRequest<'a> {
    pub task: &'a Task,
    pub parent: &'a Snapshot<'a>,
    pub any_arm_rebuilds: bool,
    /// To build on.
    pub cores: &'a Cores,
}

/// An executor's own troubles are [`Failure`]s too: they end one launch, and become an `infra_error`.
#[allow(
    async_fn_in_trait,
    reason = "one task drives an executor, so its futures need not be Send"
)]
pub trait Executor {
    const KIND: ExecutorKind;

    /// A key for all that decides the base image, found without building it.
    async fn environment(&self, task: &Task, parent: &TreeId) -> Result<String, Failure>;

    /// The task's environment, holding the parent's tree. It is kept for as long as the executor lasts.
    async fn base_image(&self, request: BaseRequest<'_>) -> Result<ImageId, Failure>;

    /// The image that was saved under this key, if it is still there.
    async fn find_image(&self, base: &ImageId, key: &str) -> Option<ImageId>;

    /// `from` with these changes to its tree, if that can be had without a sandbox.
    async fn overlay_image(
        &self,
        _base: &ImageId,
        _from: &ImageId,
        _changes: &Changes,
        _key: &str,
    ) -> Option<ImageId> {
        None
    }

    /// Saves a sandbox in which nothing is running.
    async fn save_image(
        &self,
        sandbox: &Sandbox,
        base: &ImageId,
        key: &str,
    ) -> Result<ImageId, Failure>;

    async fn start(&self, request: SandboxRequest<'_>) -> Result<Sandbox, Failure>;

    /// Like [`Self::start`], with a fresh copy of the task's own files. An executor that can mount them read-only does.
    #[doc(hidden)]
    async fn start_with_files(
        &self,
        request: SandboxRequest<'_>,
        files: &OwnFiles,
    ) -> Result<Sandbox, Failure> {
        let mut sandbox = self.start(request).await?;
        for (path, file) in files {
            let path = ["..", FILES_FOLDER, path].iter().collect();
            let copy = FileCopy {
                path,
                mode: file.mode(),
                modified: 0,
                contents: file.bytes().into(),
            };
            if let Err(failure) = sandbox.runner.send(&Request::Put(copy)).await {
                self.discard(sandbox).await;
                return Err(failure);
            }
        }
        Ok(sandbox)
    }

    /// Freezes or thaws all that is in a sandbox, in a way that it cannot undo. An executor that has no such freezer does
    /// nothing here, which leaves only the signals with which the runner holds a command.
    #[doc(hidden)]
    async fn set_frozen(&self, _sandbox: &Sandbox, _is_frozen: bool) -> Result<(), Failure> {
        Ok(())
    }

    /// Returns once everything in the sandbox has ended.
    async fn discard(&self, sandbox: Sandbox);

    /// What is wrong with the host, if anything can be seen. Asked after a failure, which it then explains.
    async fn trouble(&self) -> Option<Failure>;

    /// Ends what an interrupted evaluation left running.
    async fn clean_up(&self);
}
