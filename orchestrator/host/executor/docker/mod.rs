//! The default executor: images are Docker's, and every sandbox is a container.

mod archive;
mod cache;
mod client;
mod container;
mod context;
mod images;
mod pinned;
mod sandboxes;

use std::path::PathBuf;

pub use self::cache::{Family, ImageCache};
pub use self::client::{Client, Engine, GpuAccess, ImageBuild};
use self::images::DockerImages;
use self::sandboxes::Containers;
pub use self::sandboxes::abandoned_containers;
use super::{Executor, ExecutorChoice, ImageBuilder, SandboxStarter};
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::disk;
use crate::host::instance::Instance;

pub struct DockerExecutor {
    client: Client,
    images: DockerImages,
    containers: Containers,
    /// Where build contexts and the task's own files are written.
    scratch: PathBuf,
}

impl DockerExecutor {
    pub fn new(client: Client, home: &Home, instance: &Instance) -> Result<Self> {
        Ok(Self {
            containers: Containers::new(client.clone(), home, instance)?,
            images: DockerImages::new(client.clone(), home, instance)?,
            scratch: instance.folder().into(),
            client,
        })
    }
}

impl Executor for DockerExecutor {
    const KIND: ExecutorChoice = ExecutorChoice::Docker;

    fn images(&self) -> &impl ImageBuilder {
        &self.images
    }

    fn sandboxes(&self) -> &impl SandboxStarter {
        &self.containers
    }

    fn keeps_to_its_cores(&self) -> bool {
        self.client.engine().can_confine
    }

    async fn host_fault(&self) -> Option<Failure> {
        let of_the_engine = self.client.host_fault().await;
        of_the_engine.or_else(|| disk::host_fault(&self.scratch))
    }

    async fn clean_up(&self) {
        self.containers.remove_all().await;
    }
}
