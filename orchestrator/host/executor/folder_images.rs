//! Images whose tree is a set of files on the host, for executors that have no daemon.
//!
//! Besides its files, each image has an environment `E`, which is whatever else the executor needs
//! to start it. An arm's image has the same environment as its base.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tempfile::TempDir;

use super::host_command::failed;
use super::kept_files::{self, Reader};
use super::workspace::{Manifest, Workspace};
use super::{ImageId, Sandbox};
use crate::foundation::error::{Error, Result};
use crate::foundation::outcome::Failure;
use crate::host::instance::Instance;

/// The name of an arm's sandbox, and of its folder.
pub const ARM: &str = "evalk-arm";
pub const CLIENT: &str = "evalk-client";

/// These images last only as long as the executor, unless they are exported.
pub struct FolderImages<E> {
    workspace: RefCell<Workspace>,
    reader: RefCell<Reader>,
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
            reader: RefCell::default(),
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

    /// Writes an image's files to a new folder, which appears whole or not at all.
    pub fn export(&self, image: &ImageId, folder: &Path) -> io::Result<()> {
        let unfinished = TempDir::new_in(folder.parent().unwrap_or(folder))?;
        kept_files::write(&self.by_key.borrow()[&image.0].files, unfinished.path())?;
        match fs::rename(unfinished.path(), folder) {
            // Another evalk may have got there first.
            Err(error) if !folder.exists() => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes an image of a folder that never changes, without copying it.
    pub fn adopt(&self, key: &str, folder: &Path, environment: Arc<E>) -> io::Result<ImageId> {
        let files = self.reader.borrow_mut().read(folder)?;
        Ok(self.keep(key, files, environment))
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
