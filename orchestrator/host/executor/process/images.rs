//! The process executor's images: the files of a tree, and the pinned environment that goes with
//! it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::failed;
use super::pinned::PinnedEnvironment;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::executor::workspace::{Manifest, Workspace};
use crate::host::executor::{BaseRequest, BuildLog, ImageBuilder, ImageId, Sandbox, install};
use crate::host::instance::Instance;
use crate::input::task::Task;
use crate::trees::git::TreeId;

/// The name of the environment that is whatever this host has installed.
const HOST_ENVIRONMENT: &str = "host";

pub struct FolderImages {
    /// Where the home keeps its pinned environments.
    environments: PathBuf,
    workspace: RefCell<Workspace>,
    /// Images last only as long as the executor, since nothing says when the host has changed.
    by_key: RefCell<HashMap<String, Image>>,
}

struct Image {
    files: Manifest,
    /// Without one, commands use whatever the host has installed.
    environment: Option<Arc<PinnedEnvironment>>,
}

/// An image as a folder that a sandbox can use.
pub struct ImageCopy {
    pub root: PathBuf,
    /// The folder of its pinned environment's programs, if it has one.
    pub programs: Option<PathBuf>,
}

impl FolderImages {
    pub fn new(home: &Home, instance: &Instance) -> Result<Self> {
        let workspace =
            Workspace::new_in(instance.folder()).map_err(Error::writing(instance.folder()))?;
        Ok(Self {
            environments: home.environments(),
            workspace: RefCell::new(workspace),
            by_key: RefCell::default(),
        })
    }

    /// The folder that holds the images and their copies.
    pub fn folder(&self) -> PathBuf {
        self.workspace.borrow().path().into()
    }

    /// Makes the folder of the sandbox with this id hold the image and nothing else.
    pub fn copy(&self, image: &ImageId, sandbox_id: &str) -> io::Result<ImageCopy> {
        let images = self.by_key.borrow();
        let Some(image) = images.get(&image.0) else {
            return Err(io::Error::other("there is no such image"));
        };
        Ok(ImageCopy {
            root: self
                .workspace
                .borrow_mut()
                .restore(sandbox_id, &image.files)?,
            programs: image.environment.as_ref().map(|pinned| pinned.programs()),
        })
    }

    fn keep(&self, key: &str, image: Image) -> ImageId {
        self.by_key.borrow_mut().insert(key.into(), image);
        ImageId(key.into())
    }
}

impl ImageBuilder for FolderImages {
    async fn environment_key(&self, _task: &Task, _parent: &TreeId) -> Result<String, Failure> {
        Ok(HOST_ENVIRONMENT.into())
    }

    async fn base(&self, request: BaseRequest<'_>, log: &BuildLog) -> Result<ImageId, Failure> {
        let mut environment_name = HOST_ENVIRONMENT.to_owned();
        let mut environment = None;
        if let Some(pins) = request.task.pins() {
            let pinned = PinnedEnvironment::find_or_build(&self.environments, pins, log).await?;
            environment_name = install::key(pins);
            environment = Some(Arc::new(pinned));
        }

        log.set_detail("copying the parent's tree");
        let files = self
            .workspace
            .borrow_mut()
            .import(request.parent)
            .map_err(failed("copy a tree"))?;
        let key = format!("{environment_name}+{}", request.parent.id());
        Ok(self.keep(&key, Image { files, environment }))
    }

    async fn find(&self, _base: &ImageId, key: &str) -> Option<ImageId> {
        self.by_key
            .borrow()
            .contains_key(key)
            .then(|| ImageId(key.into()))
    }

    async fn save(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure> {
        let environment = self
            .by_key
            .borrow()
            .get(&base.0)
            .and_then(|base| base.environment.clone());
        let files = self
            .workspace
            .borrow_mut()
            .capture(&sandbox.id)
            .map_err(failed("copy a tree"))?;
        Ok(self.keep(key, Image { files, environment }))
    }
}
