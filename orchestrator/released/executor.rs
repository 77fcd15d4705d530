//! The released `Executor`, which makes images and starts sandboxes behind one trait.
//!
//! There is an adapter in each direction. Another program's executor can be given to an evaluation,
//! and evalk's own executors can be called through the released trait.

use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::executor::docker::{self, Client};
use crate::host::executor::{
    self as working, BaseRequest, BuildLog, ExecutorChoice, ExecutorKind, ImageBuilder, ImageId,
    Isolation, MemoryLimit, Sandbox, SandboxRequest, SandboxStarter, copy_own_files, process,
};
use crate::host::instance::Instance;
use crate::input::task::{OwnFiles, Task};
use crate::trees::git::TreeId;
use crate::trees::patch::Changes;

/// Makes images and starts sandboxes. Its own faults are [`Failure`]s, which end one launch.
#[allow(
    async_fn_in_trait,
    reason = "one task drives an executor, so its futures need not be Send"
)]
pub trait Executor {
    const KIND: ExecutorKind;

    /// A hash of everything that decides the base image, found without building it.
    async fn environment(&self, task: &Task, parent: &TreeId) -> Result<String, Failure>;

    /// The task's environment, with the parent's tree in it.
    async fn base_image(&self, request: BaseRequest<'_>) -> Result<ImageId, Failure>;

    /// The image that was saved under this key, if it is still there.
    async fn find_image(&self, base: &ImageId, key: &str) -> Option<ImageId>;

    /// evalk does not call this. It makes every arm's image with [`Self::save_image`].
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

    /// Returns once everything in the sandbox has ended.
    async fn discard(&self, sandbox: Sandbox);

    /// Looks for a fault of the host. It is called after a failure, and reported in its place.
    async fn trouble(&self) -> Option<Failure>;

    /// Ends what an interrupted evaluation left running.
    async fn clean_up(&self);

    /// The working executor behind this one, so that an evaluation keeps its mounts and its
    /// freezer.
    #[doc(hidden)]
    fn working_sandboxes(&self) -> Option<&impl SandboxStarter> {
        None::<&process::ProcessExecutor>
    }

    #[doc(hidden)]
    fn working_isolation(&self, _task: &Task) -> Isolation {
        ExecutorChoice::from_kind(Self::KIND).usual_isolation()
    }
}

impl<E: Executor> working::Executor for E {
    const KIND: ExecutorChoice = ExecutorChoice::from_kind(<E as Executor>::KIND);

    fn isolation(&self, task: &Task) -> Isolation {
        self.working_isolation(task)
    }

    fn images(&self) -> &impl ImageBuilder {
        self
    }

    fn sandboxes(&self) -> &impl SandboxStarter {
        self
    }

    async fn host_fault(&self) -> Option<Failure> {
        self.trouble().await
    }

    async fn clean_up(&self) {
        Executor::clean_up(self).await;
    }
}

impl<E: Executor> ImageBuilder for E {
    async fn environment_key(&self, task: &Task, parent: &TreeId) -> Result<String, Failure> {
        self.environment(task, parent).await
    }

    async fn base(&self, request: BaseRequest<'_>, _log: &BuildLog) -> Result<ImageId, Failure> {
        self.base_image(request).await
    }

    async fn find(&self, base: &ImageId, key: &str) -> Option<ImageId> {
        self.find_image(base, key).await
    }

    async fn save(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure> {
        self.save_image(sandbox, base, key).await
    }
}

impl<E: Executor> SandboxStarter for E {
    async fn start(
        &self,
        request: SandboxRequest<'_>,
        files: &OwnFiles,
    ) -> Result<Sandbox, Failure> {
        if let Some(sandboxes) = self.working_sandboxes() {
            return sandboxes.start(request, files).await;
        }
        let sandbox = Executor::start(self, request).await?;
        copy_own_files(self, sandbox, files).await
    }

    async fn freeze(&self, sandbox: &Sandbox) -> Result<(), Failure> {
        match self.working_sandboxes() {
            Some(sandboxes) => sandboxes.freeze(sandbox).await,
            None => Ok(()),
        }
    }

    async fn thaw(&self, sandbox: &Sandbox) -> Result<(), Failure> {
        match self.working_sandboxes() {
            Some(sandboxes) => sandboxes.thaw(sandbox).await,
            None => Ok(()),
        }
    }

    async fn discard(&self, sandbox: Sandbox) {
        Executor::discard(self, sandbox).await;
    }
}

/// One of evalk's own executors, behind the released trait.
pub struct Released<E>(E);

pub type DockerExecutor = Released<docker::DockerExecutor>;
pub type ProcessExecutor = Released<process::ProcessExecutor>;

impl DockerExecutor {
    pub fn new(client: Client, home: &Home, owner: &Instance) -> Result<Self> {
        docker::DockerExecutor::new(client, home, owner).map(Self)
    }
}

impl ProcessExecutor {
    pub fn new(home: &Home, owner: &Instance) -> Result<Self> {
        process::ProcessExecutor::new(home, owner, MemoryLimit::Ignored).map(Self)
    }
}

impl<E: working::Executor> Executor for Released<E> {
    const KIND: ExecutorKind = E::KIND.kind();

    async fn environment(&self, task: &Task, parent: &TreeId) -> Result<String, Failure> {
        self.0.images().environment_key(task, parent).await
    }

    async fn base_image(&self, request: BaseRequest<'_>) -> Result<ImageId, Failure> {
        let log = BuildLog::new("building the base image");
        self.0.images().base(request, &log).await
    }

    async fn find_image(&self, base: &ImageId, key: &str) -> Option<ImageId> {
        self.0.images().find(base, key).await
    }

    async fn save_image(
        &self,
        sandbox: &Sandbox,
        base: &ImageId,
        key: &str,
    ) -> Result<ImageId, Failure> {
        self.0.images().save(sandbox, base, key).await
    }

    async fn start(&self, request: SandboxRequest<'_>) -> Result<Sandbox, Failure> {
        self.0.sandboxes().start(request, &OwnFiles::new()).await
    }

    async fn discard(&self, sandbox: Sandbox) {
        self.0.sandboxes().discard(sandbox).await;
    }

    async fn trouble(&self) -> Option<Failure> {
        self.0.host_fault().await
    }

    async fn clean_up(&self) {
        self.0.clean_up().await;
    }

    fn working_sandboxes(&self) -> Option<&impl SandboxStarter> {
        Some(self.0.sandboxes())
    }

    fn working_isolation(&self, task: &Task) -> Isolation {
        self.0.isolation(task)
    }
}
