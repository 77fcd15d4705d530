//! The default executor: every sandbox is a container.

mod archive;
mod client;
mod container;
mod context;
mod layer;
mod shelf;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

pub use self::client::{Client, Engine};
use self::container::{HOME_LABEL, Host, OWNER_LABEL};
use self::context::Recipe;
use self::shelf::{BASE, Loan};
pub use self::shelf::{Family, Shelf};
use super::{BaseRequest, Executor, ExecutorKind, ImageId, Sandbox, SandboxRequest, install_runner};
use crate::error::Result;
use crate::git::TreeId;
use crate::home::{Folder, Home};
use crate::outcome::{Cause, Failure};
use crate::owner::{Census, Owner};
use crate::patch::Changes;
use crate::task::Task;
use crate::{digest, disk};

/// Every container has a network of its own, so any port is free.
const PORT: u16 = 8000;

pub struct DockerExecutor {
    client: Client,
    host: Host,
    shelf: Shelf,
    /// By base image.
    loans: RefCell<HashMap<ImageId, Rc<Loan>>>,
    work: PathBuf,
}

impl DockerExecutor {
    pub fn new(client: Client, home: &Home, owner: &Owner) -> Result<Self> {
        let host = Host {
            home: home.key(),
            owner: format!("{}/{:x}", owner.id(), rand::random::<u64>()),
            runner: install_runner(home)?,
            data: home.folder(Folder::Data)?,
            memory: client.engine().memory,
            can_confine: client.engine().can_confine,
        };
        let shelf = Shelf::new(client.clone(), home)?;
        Ok(Self { client, host, shelf, loans: RefCell::default(), work: owner.folder().into() })
    }

    async fn recipe(&self, task: &Task, any_arm_rebuilds: bool) -> Result<Recipe, Failure> {
        Recipe::new(task, &self.client.find_or_pull(&task.image.base).await?, any_arm_rebuilds).map_err(unpackable)
    }

    fn loan(&self, base: &ImageId) -> Rc<Loan> {
        self.loans.borrow().get(base).expect("a base image comes from this executor").clone()
    }
}

impl Executor for DockerExecutor {
    const KIND: ExecutorKind = ExecutorKind::Docker;

    async fn environment(&self, task: &Task, parent: &TreeId) -> Result<String, Failure> {
        // A native patch that is added later changes how the base is built, but not what was found for the others.
        Ok(digest::key(&(self.recipe(task, false).await?, parent)))
    }

    async fn base_image(&self, request: BaseRequest<'_>) -> Result<ImageId, Failure> {
        let recipe = self.recipe(request.task, request.any_arm_rebuilds).await?;
        let loan = self.shelf.borrow(digest::key(&(&recipe, request.parent.id())))?;
        let image = match self.shelf.find(&loan, BASE).await {
            Some(image) => image,
            None => {
                let archive = context::archive(&recipe, request.parent, &self.work).map_err(unpackable)?;
                let name = format!("{}:{BASE}", self.shelf.repository(&loan));
                self.client.build(&name, archive, recipe.args.into_iter().collect(), request.cores).await?
            }
        };
        self.loans.borrow_mut().insert(image.clone(), loan.into());
        Ok(image)
    }

    async fn find_image(&self, base: &ImageId, key: &str) -> Option<ImageId> {
        self.shelf.find(&self.loan(base), key).await
    }

    async fn overlay_image(&self, base: &ImageId, from: &ImageId, changes: &Changes, key: &str) -> Option<ImageId> {
        // A removal may leave a folder empty, which then goes too. Only a container can tell.
        let files: Option<Vec<_>> = changes.iter().map(|(path, file)| Some((path.as_path(), file.as_ref()?))).collect();
        let name = format!("{}:{key}", self.shelf.repository(&self.loan(base)));
        self.client.load(layer::image(self.client.inspect(&from.0).await?, &files?, &name).ok()?).await.ok()?;
        self.client.find_image(&name).await
    }

    async fn save_image(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure> {
        self.client.commit(&sandbox.id, &self.shelf.repository(&self.loan(base)), key, container::image_labels()).await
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

    async fn trouble(&self) -> Option<Failure> {
        self.client.trouble().await.or_else(|| disk::trouble(&self.work))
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
    let running = Census::take(home).running_ids();
    let is_abandoned = |labels: &HashMap<String, String>| {
        labels.get(OWNER_LABEL).and_then(|owner| owner.split_once('/')).is_some_and(|(id, _)| !running.contains(id))
    };
    containers.into_iter().filter(|(_, labels)| is_abandoned(labels)).map(|(id, _)| id).collect()
}

fn unpackable(error: std::io::Error) -> Failure {
    Failure::new(Cause::ExecutorFailed, format!("cannot pack the base image's files: {error}"))
}
