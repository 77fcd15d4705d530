//! The executor for clusters without Docker. It needs no privilege, only user namespaces.
//!
//! An image is two folders in the home: a root file system, which a sandbox gets read-only, and the
//! tree, of which it gets a copy. All nodes that share the home share the images.

mod base;
mod images;
mod layers;
mod program;
mod sandboxes;

use std::path::PathBuf;

use self::images::ApptainerImages;
pub use self::program::version;
use super::children::ChildRunners;
use super::{Executor, ExecutorChoice, ImageBuilder, MemoryLimit, SandboxStarter, install_runner};
use crate::foundation::error::Result;
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::Failure;
use crate::host::disk;
use crate::host::instance::Instance;

pub struct ApptainerExecutor {
    images: ApptainerImages,
    runners: ChildRunners,
    runner_path: PathBuf,
    data_folder: PathBuf,
    memory: MemoryLimit,
    /// Where the task's own files are written.
    scratch: PathBuf,
    /// Starts the name of each sandbox's temporary folder.
    temporary_prefix: String,
}

impl ApptainerExecutor {
    pub fn new(home: &Home, instance: &Instance, memory: MemoryLimit) -> Result<Self> {
        Ok(Self {
            images: ApptainerImages::new(home, instance)?,
            runners: ChildRunners::default(),
            runner_path: install_runner(home)?,
            data_folder: home.folder(Folder::Data)?,
            memory,
            scratch: instance.folder().into(),
            temporary_prefix: instance.temporary_prefix(),
        })
    }
}

impl Executor for ApptainerExecutor {
    const KIND: ExecutorChoice = ExecutorChoice::Apptainer;

    fn images(&self) -> &impl ImageBuilder {
        &self.images
    }

    fn sandboxes(&self) -> &impl SandboxStarter {
        self
    }

    async fn host_fault(&self) -> Option<Failure> {
        disk::host_fault(&self.scratch).or_else(|| disk::host_fault(&std::env::temp_dir()))
    }

    async fn clean_up(&self) {
        self.runners.wait_for_all().await;
    }
}
