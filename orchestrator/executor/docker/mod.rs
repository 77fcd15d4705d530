//! The default executor: every sandbox is a container.

mod client;
mod container;
mod context;

use std::path::PathBuf;

pub use self::client::{Client, Engine};
use self::container::Host;
use super::{Executor, ExecutorKind, ImageId, Sandbox, SandboxRequest, install_runner};
use crate::digest;
use crate::error::Result;
use crate::git::Snapshot;
use crate::home::{Folder, Home};
use crate::outcome::{Cause, Failure};
use crate::task::Task;

/// Every container has a network of its own, so any port is free.
const PORT: u16 = 8000;

pub struct DockerExecutor {
    client: Client,
    host: Host,
    work: PathBuf,
}

impl DockerExecutor {
    pub async fn connect(home: &Home) -> Result<Self> {
        let client = Client::connect().await?;
        let host = Host {
            owner: digest::key(&(home.path().to_string_lossy(), std::process::id(), crate::clock::now())),
            runner: install_runner(home)?,
            data: home.folder(Folder::Data)?,
            memory: client.engine().memory,
        };
        Ok(Self { client, host, work: home.folder(Folder::Work)? })
    }
}

impl Executor for DockerExecutor {
    const KIND: ExecutorKind = ExecutorKind::Docker;

    async fn base_image(&self, task: &Task, parent: &Snapshot<'_>, any_arm_rebuilds: bool) -> Result<ImageId, Failure> {
        let unpackable =
            |error| Failure::new(Cause::ExecutorFailed, format!("cannot pack the base image's files: {error}"));
        let from = self.client.find_or_pull(&task.image.base).await?;
        let recipe = context::Recipe::new(task, &from, any_arm_rebuilds).map_err(unpackable)?;
        let tag = format!("evalk-base:{}", digest::key(&(&recipe, parent.id())));
        if let Some(image) = self.client.find_image(&tag).await {
            return Ok(image);
        }
        let archive = context::archive(&recipe, parent, &self.work).map_err(unpackable)?;
        self.client.build(&tag, archive, recipe.args.into_iter().collect()).await
    }

    async fn find_image(&self, key: &str) -> Option<ImageId> {
        self.client.find_image(&format!("evalk-arm:{key}")).await
    }

    async fn save_image(&self, sandbox: &Sandbox, key: &str) -> Result<ImageId, Failure> {
        self.client.commit(&sandbox.id, "evalk-arm", key, container::image_labels()).await
    }

    async fn start(&self, request: SandboxRequest<'_>) -> Result<Sandbox, Failure> {
        let (id, runner) = self.client.run(container::specify(&self.host, request)).await?;
        Ok(Sandbox {
            id,
            runner,
            port: PORT,
            root: container::ROOT.into(),
            data: container::DATA.into(),
            models: container::MODELS.into(),
        })
    }

    async fn discard(&self, sandbox: Sandbox) {
        self.client.remove(&sandbox.id).await;
    }

    async fn clean_up(&self) {
        for id in self.client.labelled(container::OWNER_LABEL, &self.host.owner).await {
            self.client.remove(&id).await;
        }
    }
}
