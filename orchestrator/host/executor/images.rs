//! The half of an executor that makes images.
//!
//! A task has one base image. Every arm's image is made in one way, whatever the executor: a launch
//! starts a sandbox, writes the arm's changes, builds them if need be, and has the sandbox saved.

use serde::Serialize;

use super::{BuildLog, Sandbox};
use crate::foundation::outcome::Failure;
use crate::host::slot::Cores;
use crate::input::task::Task;
use crate::trees::git::{Snapshot, TreeId};

/// A file system from which sandboxes start, named as its executor names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ImageId(pub String);

/// What goes into a task's base image.
#[derive(Clone, Copy)]
pub struct BaseRequest<'a> {
    pub task: &'a Task,
    pub parent: &'a Snapshot<'a>,
    /// Some arm changes native code, so the image must be able to compile it.
    pub any_arm_rebuilds: bool,
    /// The cores that the build may use.
    pub cores: &'a Cores,
}

#[allow(
    async_fn_in_trait,
    reason = "one task drives an executor, so its futures need not be Send"
)]
pub trait ImageBuilder {
    /// A hash of everything that decides the base image, found without building it. It is part of
    /// each result's key.
    async fn environment_key(&self, task: &Task, parent: &TreeId) -> Result<String, Failure>;

    /// Finds or builds the task's environment, with the parent's tree in it. The image is kept for
    /// as long as the executor lasts. The output of any build goes to `log`.
    async fn base(&self, request: BaseRequest<'_>, log: &BuildLog) -> Result<ImageId, Failure>;

    /// The arm's image that was saved under this key, if it is still there.
    async fn find(&self, base: &ImageId, key: &str) -> Option<ImageId>;

    /// Saves a sandbox, in which nothing is running, as an arm's image.
    async fn save(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure>;
}
