//! The options that say which task to run, and on what.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::executor::ExecutorKind;
use crate::task::{Task, Variant, catalogue};

#[derive(clap::Args)]
pub struct TaskChoice {
    /// A task file, or a built-in task's id, alias or commit
    #[arg(long, value_name = "ID|FILE")]
    task: PathBuf,
    /// Which commands to run
    #[arg(long, value_enum, default_value_t)]
    workload: Variant,
    #[arg(long, value_enum, default_value_t = ExecutorKind::Docker)]
    pub executor: ExecutorKind,
    /// Use this ready-made image, which must have the parent commit installed
    #[arg(long, value_name = "REF")]
    image: Option<String>,
}

impl TaskChoice {
    pub fn load(&self) -> Result<Task> {
        let mut task = catalogue::find(&self.task, self.workload)?;
        if let Some(image) = &self.image {
            let usable = match self.executor {
                ExecutorKind::Docker => task.use_ready_made_image(image.clone()),
                ExecutorKind::Process => Err("the process executor uses no image".into()),
            };
            usable.map_err(|problem| Error::WrongImage { image: crate::text::one_line(image, 200), problem })?;
        }
        Ok(task)
    }
}
