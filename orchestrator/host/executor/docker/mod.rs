//! The default executor: every sandbox is a container.

mod archive;
mod cache;
mod client;
mod container;
mod context;
mod layer;
mod own_files;
mod pinned;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use bollard::models::ContainerCreateBody;

use self::cache::{BASE, ImageLease};
pub use self::cache::{Family, ImageCache};
pub use self::client::{Client, Engine};
use self::container::{HOME_LABEL, Host, OWNER_LABEL};
use self::context::Recipe;
use super::install::{self, IndexAccess};
use super::{
    BaseRequest, Executor, ExecutorKind, ImageId, Sandbox, SandboxRequest, install_runner,
};
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::disk;
use crate::host::instance::{Instance, InstanceScan};
use crate::host::slot::Cores;
use crate::input::task::{OwnFiles, Pins, Task};
use crate::trees::git::TreeId;
use crate::trees::patch::Changes;

/// Every container has a network of its own, so any port is free.
const PORT: u16 = 8000;

/// Tasks on several slots would otherwise each download the same gigabytes at once.
static BUILDING_PINS: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

pub struct DockerExecutor {
    client: Client,
    host: Host,
    cache: ImageCache,
    /// By base image.
    leases: RefCell<HashMap<ImageId, Rc<ImageLease>>>,
    work: PathBuf,
}

impl DockerExecutor {
    pub fn new(client: Client, home: &Home, owner: &Instance) -> Result<Self> {
        let host = Host {
            home: home.key(),
            owner: format!("{}/{:x}", owner.id(), rand::random::<u64>()),
            runner: install_runner(home)?,
            data: home.folder(Folder::Data)?,
            memory: client.engine().memory,
            can_confine: client.engine().can_confine,
        };
        let cache = ImageCache::new(client.clone(), home)?;
        Ok(Self {
            client,
            host,
            cache,
            leases: RefCell::default(),
            work: owner.folder().into(),
        })
    }

    /// `from` with the pinned packages. It is a family of its own, which every task with these pins builds on.
    async fn pinned_image(
        &self,
        from: &ImageId,
        pins: Pins<'_>,
        cores: &Cores,
    ) -> Result<ImageId, Failure> {
        let lease = self
            .cache
            .borrow(digest::key(&(from, install::key(pins))))?;
        let _turn = BUILDING_PINS.lock().await;
        let image = match self.cache.find(&lease, BASE).await {
            Some(image) => image,
            None => {
                let access = IndexAccess::of_this_host().await;
                let archive =
                    pinned::archive(from, pins, &access, &self.work).map_err(unpackable)?;
                let name = format!("{}:{BASE}", self.cache.repository(&lease));
                let args = access.variables.into_iter().collect();
                // The host's index or proxy may be on its loopback. No patch has a part in this build.
                self.client
                    .build_on_network(Some("host"), &name, archive, args, cores)
                    .await?
            }
        };
        self.leases.borrow_mut().insert(image.clone(), lease.into());
        Ok(image)
    }

    async fn run(&self, container: ContainerCreateBody) -> Result<Sandbox, Failure> {
        let (id, runner) = self.client.run(container).await?;
        Ok(Sandbox {
            id,
            runner,
            port: PORT,
            root: container::ROOT.into(),
            data: container::DATA.into(),
            models: container::MODELS.into(),
        })
    }

    fn lease(&self, base: &ImageId) -> Rc<ImageLease> {
        self.leases
            .borrow()
            .get(base)
            .expect("a base image comes from this executor")
            .clone()
    }
}

impl Executor for DockerExecutor {
    const KIND: ExecutorKind = ExecutorKind::Docker;

    async fn environment(&self, task: &Task, parent: &TreeId) -> Result<String, Failure> {
        let from = self.client.find_or_pull(&task.image.base).await?;
        // A native patch that is added later changes how the base is built, but not what was found for the others.
        Ok(digest::key(&(
            Recipe::new(task, &from, false).map_err(unpackable)?,
            parent,
        )))
    }

    async fn base_image(&self, request: BaseRequest<'_>) -> Result<ImageId, Failure> {
        let mut from = self.client.find_or_pull(&request.task.image.base).await?;
        if let Some(pins) = request.task.pins() {
            from = self.pinned_image(&from, pins, request.cores).await?;
        }
        let recipe =
            Recipe::new(request.task, &from, request.any_arm_rebuilds).map_err(unpackable)?;
        let lease = self
            .cache
            .borrow(digest::key(&(&recipe, request.parent.id())))?;
        let image = match self.cache.find(&lease, BASE).await {
            Some(image) => image,
            None => {
                let archive =
                    context::archive(&recipe, request.parent, &self.work).map_err(unpackable)?;
                let name = format!("{}:{BASE}", self.cache.repository(&lease));
                self.client
                    .build(
                        &name,
                        archive,
                        recipe.args.into_iter().collect(),
                        request.cores,
                    )
                    .await?
            }
        };
        self.leases.borrow_mut().insert(image.clone(), lease.into());
        Ok(image)
    }

    async fn find_image(&self, base: &ImageId, key: &str) -> Option<ImageId> {
        self.cache.find(&self.lease(base), key).await
    }

    async fn overlay_image(
        &self,
        base: &ImageId,
        from: &ImageId,
        changes: &Changes,
        key: &str,
    ) -> Option<ImageId> {
        // A removal may leave a folder empty, which then goes too. Only a container can tell.
        let files: Option<Vec<_>> = changes
            .iter()
            .map(|(path, file)| Some((path.as_path(), file.as_ref()?)))
            .collect();
        let name = format!("{}:{key}", self.cache.repository(&self.lease(base)));
        self.client
            .load(layer::image(self.client.inspect(&from.0).await?, &files?, &name).ok()?)
            .await
            .ok()?;
        self.client.find_image(&name).await
    }

    async fn save_image(
        &self,
        sandbox: &Sandbox,
        base: &ImageId,
        key: &str,
    ) -> Result<ImageId, Failure> {
        self.client
            .commit(
                &sandbox.id,
                &self.cache.repository(&self.lease(base)),
                key,
                container::image_labels(),
            )
            .await
    }

    async fn start(&self, request: SandboxRequest<'_>) -> Result<Sandbox, Failure> {
        self.run(container::specify(&self.host, request)).await
    }

    async fn start_with_files(
        &self,
        request: SandboxRequest<'_>,
        files: &OwnFiles,
    ) -> Result<Sandbox, Failure> {
        let mut specified = container::specify(&self.host, request);
        if !files.is_empty() {
            let unwritten = |error| {
                Failure::new(
                    Cause::ExecutorFailed,
                    format!("cannot write the task's files: {error}"),
                )
            };
            container::mount_own_files(
                &mut specified,
                &own_files::write(files, &self.work).map_err(unwritten)?,
            );
        }
        self.run(specified).await
    }

    async fn set_frozen(&self, sandbox: &Sandbox, is_frozen: bool) -> Result<(), Failure> {
        self.client.set_paused(&sandbox.id, is_frozen).await
    }

    async fn discard(&self, sandbox: Sandbox) {
        self.client.remove(&sandbox.id).await;
    }

    async fn trouble(&self) -> Option<Failure> {
        self.client
            .host_fault()
            .await
            .or_else(|| disk::host_fault(&self.work))
    }

    async fn clean_up(&self) {
        for (id, _) in self.client.labelled(OWNER_LABEL, &self.host.owner).await {
            self.client.remove(&id).await;
        }
    }
}

/// The home's containers whose evalk process has ended.
pub async fn abandoned_containers(client: &Client, home: &Home) -> Vec<String> {
    let containers = client.labelled(HOME_LABEL, &home.key()).await;
    // Taken second, so that the owner of every container in the list is either in it or dead.
    let running = InstanceScan::take(home).running_ids();
    let is_abandoned = |labels: &HashMap<String, String>| {
        labels
            .get(OWNER_LABEL)
            .and_then(|owner| owner.split_once('/'))
            .is_some_and(|(id, _)| !running.contains(id))
    };
    containers
        .into_iter()
        .filter(|(_, labels)| is_abandoned(labels))
        .map(|(id, _)| id)
        .collect()
}

fn unpackable(error: std::io::Error) -> Failure {
    Failure::new(
        Cause::ExecutorFailed,
        format!("cannot pack the base image's files: {error}"),
    )
}
