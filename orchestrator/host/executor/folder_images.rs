//! Images whose tree is a set of files on the host, for executors that have no daemon.
//!
//! Besides its files, each image has an environment `E`, which is whatever else the executor needs
//! to start it. An arm's image has the same environment as its base.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::host_command::failed;
use super::workspace::{Manifest, Workspace};
use super::{ImageId, Sandbox};
use crate::foundation::error::{Error, Result};
use crate::foundation::outcome::Failure;
use crate::host::instance::Instance;

/// The name of an arm's sandbox, and of its folder.
pub const ARM: &str = "evalk-arm";
pub const CLIENT: &str = "evalk-client";

/// These images last only as long as the executor.
pub struct FolderImages<E> {
    workspace: RefCell<Workspace>,
    by_key: RefCell<HashMap<String, Image<E>>>,
}

struct Image<E> {
    files: Manifest,
    environment: Arc<E>,
}

/// An image as a folder that a sandbox can use.
pub struct ImageCopy<E> {
    pub root: PathBuf,
    pub environment: Arc<E>,
}

impl<E> FolderImages<E> {
    pub fn new(instance: &Instance) -> Result<Self> {
        let workspace =
            Workspace::new_in(instance.folder()).map_err(Error::writing(instance.folder()))?;
        Ok(Self {
            workspace: RefCell::new(workspace),
            by_key: RefCell::default(),
        })
    }

    pub fn workspace(&self) -> RefMut<'_, Workspace> {
        self.workspace.borrow_mut()
    }

    pub fn keep(&self, key: &str, files: Manifest, environment: Arc<E>) -> ImageId {
        let image = Image { files, environment };
        self.by_key.borrow_mut().insert(key.into(), image);
        ImageId(key.into())
    }

    pub fn find(&self, key: &str) -> Option<ImageId> {
        let is_kept = self.by_key.borrow().contains_key(key);
        is_kept.then(|| ImageId(key.into()))
    }

    pub fn environment(&self, image: &ImageId) -> io::Result<Arc<E>> {
        match self.by_key.borrow().get(&image.0) {
            Some(image) => Ok(image.environment.clone()),
            None => Err(io::Error::other("there is no such image")),
        }
    }

    /// Makes the folder of the sandbox with this id hold the image and nothing else.
    pub fn copy(&self, image: &ImageId, sandbox_id: &str) -> io::Result<ImageCopy<E>> {
        let environment = self.environment(image)?;
        let files = &self.by_key.borrow()[&image.0].files;
        let root = self.workspace().restore(sandbox_id, files)?;
        Ok(ImageCopy { root, environment })
    }

    /// Keeps the files that a sandbox has now, with the environment of `base`.
    pub fn save(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure> {
        let cannot_save = failed("copy a tree");
        let environment = self.environment(base).map_err(&cannot_save)?;
        let files = self
            .workspace()
            .capture(&sandbox.id)
            .map_err(&cannot_save)?;
        Ok(self.keep(key, files, environment))
    }
}
