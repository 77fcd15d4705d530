//! The executor for hosts without Docker.
//!
//! An image is a set of files, and a sandbox is a folder with a process tree in it. Such a sandbox
//! keeps nothing in and nothing out.

mod environment;
mod images;
mod pinned;
mod sandboxes;

use std::path::PathBuf;

use self::images::ProcessImages;
use super::children::ChildRunners;
use super::{Executor, ExecutorKind, ImageBuilder, SandboxStarter, install_runner};
use crate::foundation::error::Result;
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::Failure;
use crate::host::disk;
use crate::host::instance::Instance;

pub struct ProcessExecutor {
    images: ProcessImages,
    runners: ChildRunners,
    runner_path: PathBuf,
    data_folder: PathBuf,
    /// Starts the name of each sandbox's temporary folder.
    temporary_prefix: String,
}

impl ProcessExecutor {
    pub fn new(home: &Home, instance: &Instance) -> Result<Self> {
        Ok(Self {
            runner_path: install_runner(home)?,
            data_folder: home.folder(Folder::Data)?,
            images: ProcessImages::new(home, instance)?,
            runners: ChildRunners::default(),
            temporary_prefix: instance.temporary_prefix(),
        })
    }
}

impl Executor for ProcessExecutor {
    const KIND: ExecutorKind = ExecutorKind::Process;

    fn images(&self) -> &impl ImageBuilder {
        &self.images
    }

    fn sandboxes(&self) -> &impl SandboxStarter {
        self
    }

    async fn host_fault(&self) -> Option<Failure> {
        let in_the_home = disk::host_fault(self.images.folders.workspace().path());
        in_the_home.or_else(|| disk::host_fault(&std::env::temp_dir()))
    }

    async fn clean_up(&self) {
        self.runners.wait_for_all().await;
    }
}
