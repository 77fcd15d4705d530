//! The options that say which single task to run, and on what.

use std::path::PathBuf;

use super::CloneOptions;
use crate::foundation::error::{Error, Result};
use crate::foundation::text::one_line;
use crate::host::executor::ExecutorChoice;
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
    #[arg(long, value_enum, default_value_t = ExecutorChoice::Docker)]
    pub executor: ExecutorChoice,
    /// Use this ready-made image, which must have the parent commit installed
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// Build on this image in place of the task's own base, such as a copy in a private registry
    #[arg(long, value_name = "REF", conflicts_with = "image")]
    base_image: Option<String>,
    #[command(flatten)]
    pub clones: CloneOptions,
}

impl TaskOptions {
    /// The task, with the image that the options ask for.
    pub fn load(&self) -> Result<Task> {
        let mut task = catalogue::choose(&self.task, self.workload)?;
        if let Some(image) = &self.image {
            self.use_ready_made_image(&mut task, image)?;
        }
        if let Some(image) = &self.base_image {
            task.use_base_image(image.clone())
                .map_err(|problem| Error::Usage {
                    problem,
                    hint: "give --base-image a name such as python:3.11-slim".into(),
                })?;
        }
        Ok(task)
    }

    fn use_ready_made_image(&self, task: &mut Task, image: &str) -> Result<()> {
        let name = one_line(image, 200);
        if !self.executor.uses_images() {
            return Err(Error::Usage {
                problem: format!(
                    "the image {name} cannot be used: the process executor uses no image"
                ),
                hint: "leave out --image, or give --executor docker".into(),
            });
        }
        task.use_ready_made_image(image.into())
            .map_err(|problem| Error::WrongImage {
                image: name,
                problem,
            })
    }
}
