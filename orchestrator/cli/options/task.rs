//! The options that say which single task to run, and on what.

use std::path::PathBuf;

use super::{CloneOptions, ImageOptions};
use crate::foundation::error::Result;
use crate::input::task::Task;
use crate::input::task::catalogue::{self, WorkloadChoice};

#[derive(clap::Args)]
pub struct TaskOptions {
    /// A task file, or a built-in task's id, alias or commit
    #[arg(long, value_name = "ID|FILE")]
    task: PathBuf,
    /// Which workload to run
    #[arg(long, value_enum, default_value_t)]
    workload: WorkloadChoice,
    #[command(flatten)]
    pub image: ImageOptions,
    #[command(flatten)]
    pub clones: CloneOptions,
}

impl TaskOptions {
    /// The task, with the image that the options ask for.
    pub fn load(&self) -> Result<Task> {
        let mut task = catalogue::choose(&self.task, self.workload)?;
        self.image.apply(&mut task)?;
        Ok(task)
    }
}
