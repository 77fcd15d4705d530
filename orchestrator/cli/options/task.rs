//! The options that say which task to run, and on what.

use std::path::PathBuf;

use crate::cli::options::clones::CloneChoice;
use crate::foundation::error::{Error, Result};
use crate::host::executor::ExecutorKind;
use crate::input::task::Task;
use crate::input::task::catalogue::{self, WorkloadChoice};

#[derive(clap::Args)]
pub struct TaskChoice {
    /// A task file, or a built-in task's id, alias or commit
    #[arg(long, value_name = "ID|FILE")]
    task: PathBuf,
    /// Which workload to run
    #[arg(long, value_enum, default_value_t)]
    workload: WorkloadChoice,
    #[arg(long, value_enum, default_value_t = ExecutorKind::Docker)]
    pub executor: ExecutorKind,
    /// Use this ready-made image, which must have the parent commit installed
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// Build on this image in place of the task's own base, such as a copy in a private registry
    #[arg(long, value_name = "REF", conflicts_with = "image")]
    base_image: Option<String>,
    #[command(flatten)]
    pub clones: CloneChoice,
}

impl TaskChoice {
    pub fn load(&self) -> Result<Task> {
        let mut task = catalogue::choose(&self.task, self.workload)?;
        if let Some(image) = &self.image {
            let usable = match self.executor {
                ExecutorKind::Docker => task.use_ready_made_image(image.clone()),
                ExecutorKind::Process => Err("the process executor uses no image".into()),
            };
            usable.map_err(|problem| Error::WrongImage {
                image: crate::foundation::text::one_line(image, 200),
                problem,
            })?;
        }
        if let Some(image) = &self.base_image {
            let unusable = |problem| Error::Usage {
                problem,
                hint: "give --base-image a name such as python:3.11-slim".into(),
            };
            task.use_base_image(image.clone()).map_err(unusable)?;
        }
        Ok(task)
    }
}
