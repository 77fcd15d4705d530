//! The executor for hosts without Docker.
//!
//! An image is a set of files, and a sandbox is a folder with a process tree in it. If the task
//! asks for it and the kernel can, Landlock keeps the processes from the host's other files.

mod access;
mod environment;
mod images;
mod pinned;
mod sandboxes;

use std::path::PathBuf;

pub(crate) use self::access::has_landlock;
use self::images::ProcessImages;
use super::children::ChildRunners;
use super::{
    Executor, ExecutorChoice, ImageBuilder, Isolation, MemoryLimit, SandboxStarter, install_runner,
};
use crate::foundation::error::Result;
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::Failure;
use crate::host::disk;
use crate::host::instance::Instance;
use crate::input::task::Task;

pub struct ProcessExecutor {
    images: ProcessImages,
    runners: ChildRunners,
    runner_path: PathBuf,
    data_folder: PathBuf,
    memory: MemoryLimit,
    /// Starts the name of each sandbox's temporary folder.
    temporary_prefix: String,
}

impl ProcessExecutor {
    pub fn new(home: &Home, instance: &Instance, memory: MemoryLimit) -> Result<Self> {
        let runner_path = install_runner(home)?;
        Ok(Self {
            memory,
            data_folder: home.folder(Folder::Data)?,
            images: ProcessImages::new(home, instance, has_landlock(&runner_path))?,
            runner_path,
            runners: ChildRunners::default(),
            temporary_prefix: instance.temporary_prefix(),
        })
    }
}

impl Executor for ProcessExecutor {
    const KIND: ExecutorChoice = ExecutorChoice::Process;

    fn isolation(&self, task: &Task) -> Isolation {
        self.images.isolation(task)
    }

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
