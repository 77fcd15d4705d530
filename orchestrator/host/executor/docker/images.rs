//! The Docker executor's images. A base image is built from a Dockerfile, and an arm's is
//! committed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use tokio::sync::Mutex;

use super::cache::{BASE_TAG, ImageLease};
use super::context::{self, Recipe};
use super::{Client, ImageBuild, ImageCache, container, pinned};
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::install::{self, IndexAccess};
use crate::host::executor::protocol::Ending;
use crate::host::executor::{BaseRequest, BuildLog, ImageBuilder, ImageId, Sandbox};
use crate::host::instance::Instance;
use crate::host::slot::Cores;
use crate::input::task::{Pins, Task};
use crate::trees::git::TreeId;

/// For builds that install packages, since the host's index or proxy may be on its loopback. No
/// patch has a part in such a build.
const HOST_NETWORK: &str = "host";

/// Without this lock, tasks on several slots would each download the same gigabytes at once.
static BUILDING_PINS: Mutex<()> = Mutex::const_new(());

pub struct DockerImages {
    client: Client,
    cache: ImageCache,
    /// By base image. They keep `evalk gc` from removing what this executor uses.
    leases: RefCell<HashMap<ImageId, Rc<ImageLease>>>,
    scratch: PathBuf,
}

impl DockerImages {
    pub fn new(client: Client, home: &Home, instance: &Instance) -> Result<Self> {
        Ok(Self {
            cache: ImageCache::new(client.clone(), home)?,
            client,
            leases: RefCell::default(),
            scratch: instance.folder().into(),
        })
    }

    /// Adds the pinned packages to `from`. All the tasks with these pins build on the result.
    async fn with_pins(
        &self,
        from: &ImageId,
        pins: Pins<'_>,
        cores: &Cores,
        log: &BuildLog,
    ) -> Result<ImageId, Failure> {
        let lease = self
            .cache
            .borrow(digest::key(&(from, install::key(pins))))?;
        log.set_detail("waiting for another task, which is installing pinned packages");
        let _building = BUILDING_PINS.lock().await;
        log.set_detail("");
        if let Some(image) = self.cache.find(&lease, BASE_TAG).await {
            return Ok(self.keep(image, lease));
        }

        let access = IndexAccess::of_this_host().await;
        let build = ImageBuild {
            name: &self.base_name(&lease),
            context: pinned::archive(from, pins, &access, &self.scratch).map_err(cannot_pack)?,
            args: access.variables.into_iter().collect(),
            cores,
            network: Some(HOST_NETWORK),
        };
        let image = self.build(build, &install::describe(pins), log).await?;
        Ok(self.keep(image, lease))
    }

    /// Adds the parent's tree to `from`, and runs the task's Dockerfile and setup commands.
    async fn with_tree(
        &self,
        from: &ImageId,
        request: BaseRequest<'_>,
        log: &BuildLog,
    ) -> Result<ImageId, Failure> {
        let recipe =
            Recipe::new(request.task, from, request.any_arm_rebuilds).map_err(cannot_pack)?;
        let lease = self
            .cache
            .borrow(digest::key(&(&recipe, request.parent.id())))?;
        if let Some(image) = self.cache.find(&lease, BASE_TAG).await {
            return Ok(self.keep(image, lease));
        }

        log.set_detail("sending the parent's tree to Docker");
        let mut args = HashMap::new();
        let mut certificates = None;
        let mut network = None;
        if request.task.engine().is_some() {
            let access = IndexAccess::of_this_host().await;
            args.extend(access.variables_with(context::CERTIFICATES.as_ref()));
            certificates = access.certificates;
            network = Some(HOST_NETWORK);
        }
        args.extend(recipe.args.clone());

        let certificates = certificates.as_deref();
        let build = ImageBuild {
            name: &self.base_name(&lease),
            context: context::archive(&recipe, request.parent, certificates, &self.scratch)
                .map_err(cannot_pack)?,
            args,
            cores: request.cores,
            network,
        };
        let image = self.build(build, "build the base image", log).await?;
        Ok(self.keep(image, lease))
    }

    async fn build(
        &self,
        build: ImageBuild<'_>,
        what: &str,
        log: &BuildLog,
    ) -> Result<ImageId, Failure> {
        let mut output = log.begin(what);
        let built = self.client.build_image(build, &mut output).await;
        // The engine gives no exit code for a build. This is the one that `docker build` would
        // have.
        let code = i32::from(built.is_err());
        log.end(output, Ending::Exited(code));
        built
    }

    fn base_name(&self, lease: &ImageLease) -> String {
        format!("{}:{BASE_TAG}", self.cache.repository(lease))
    }

    fn keep(&self, base: ImageId, lease: ImageLease) -> ImageId {
        self.leases.borrow_mut().insert(base.clone(), lease.into());
        base
    }

    fn lease(&self, base: &ImageId) -> Rc<ImageLease> {
        let leases = self.leases.borrow();
        leases
            .get(base)
            .expect("a base image comes from this executor")
            .clone()
    }
}

impl ImageBuilder for DockerImages {
    async fn environment_key(&self, task: &Task, parent: &TreeId) -> Result<String, Failure> {
        let from = self.client.find_or_pull(&task.image.base).await?;
        // Adding a sample with a native patch changes how the base is built. The results of the
        // other samples still hold, so the key is always that of a build without one.
        let recipe = Recipe::new(task, &from, false).map_err(cannot_pack)?;
        Ok(digest::key(&(recipe, parent)))
    }

    async fn base(&self, request: BaseRequest<'_>, log: &BuildLog) -> Result<ImageId, Failure> {
        let mut from = self.client.find_or_pull(&request.task.image.base).await?;
        // An engine's Dockerfile installs the pins itself, once it has a Python to do so with.
        if let Some(pins) = request.task.pins()
            && request.task.engine().is_none()
        {
            from = self.with_pins(&from, pins, request.cores, log).await?;
        }
        self.with_tree(&from, request, log).await
    }

    async fn find(&self, base: &ImageId, key: &str) -> Option<ImageId> {
        self.cache.find(&self.lease(base), key).await
    }

    async fn save(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure> {
        let repository = self.cache.repository(&self.lease(base));
        let labels = container::image_labels();
        self.client
            .commit(&sandbox.id, &repository, key, labels)
            .await
    }
}

fn cannot_pack(error: io::Error) -> Failure {
    Failure::new(
        Cause::ExecutorFailed,
        format!("cannot pack the base image's files: {error}"),
    )
}
