//! `evalk tasks rehearse` takes tasks as far as they can go without a GPU.

use std::path::PathBuf;

use crate::cli::options::{CloneOptions, ImageOptions};
use crate::cli::progress::Notes;
use crate::cli::{interrupt, measure, output, watch};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::host::executor::MemoryLimit;
use crate::host::gc::DiskLimits;
use crate::host::instance::Instance;
use crate::host::slot::Layout;
use crate::input::task::Task;
use crate::input::task::catalogue::{self, WorkloadChoice};
use crate::results::report::describe;
use crate::run::executors::Executors;
use crate::run::rehearse::{Rehearsal, rehearse};
use crate::trees::git::Network;

/// Build a task's environment and run its commands as far as they go without a GPU; store nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  evalk tasks rehearse vllm-6dd94dbe
  evalk tasks rehearse 'sglang-*' --executor process --repo ../sglang")]
pub struct Args {
    /// Built-in tasks, task files, folders of them, or globs [default: all built-in tasks]
    #[arg(value_name = "ID|FILE")]
    tasks: Vec<PathBuf>,
    /// The same, as the other commands take them
    #[arg(long, value_name = "ID|FILE", num_args = 1..)]
    task: Vec<PathBuf>,
    /// Which workload to rehearse
    #[arg(long, value_enum, default_value_t)]
    workload: WorkloadChoice,
    #[command(flatten)]
    image: ImageOptions,
    #[command(flatten)]
    clones: CloneOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    disk: DiskLimits,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let tasks = self.load(home)?;
        measure::check_executor(self.image.executor).await?;
        let slot = Layout::whole_host_without_gpus();
        let executors = Executors {
            choice: self.image.executor,
            home,
            instance: &Instance::new(home)?,
            memory: MemoryLimit::Ignored,
            disk: self.disk,
            listener: &Notes,
            stop: interrupt::catch(),
        };
        watch::open_log();

        let mut rehearsals = Vec::new();
        for task in &tasks {
            let rehearsal = Box::pin(rehearse(task, &executors, &slot)).await?;
            // All of them take hours, so each is shown as soon as it is over.
            if !self.json {
                output::text(describe::rehearsal(&rehearsal) + "\n")?;
            }
            rehearsals.push(rehearsal);
        }

        if self.json {
            output::json(&rehearsals)?;
        } else {
            let passed = rehearsals.iter().filter(|one| one.passed).count();
            output::text(format_args!("{passed} of {} passed.\n", rehearsals.len()))?;
        }
        check_all_passed(&rehearsals)
    }

    fn load(&self, home: &Home) -> Result<Vec<Task>> {
        let names = [self.tasks.as_slice(), &self.task].concat();
        let mut tasks = catalogue::choose_all(&names, self.workload)?;
        for task in &mut tasks {
            self.image.apply(task)?;
            if task.declared_obstacle().is_none() {
                self.clones.copy_commits(task, home, Network::Allowed)?;
            }
        }
        Ok(tasks)
    }
}

fn check_all_passed(rehearsals: &[Rehearsal]) -> Result<()> {
    for rehearsal in rehearsals {
        if let Some(stage) = rehearsal.first_failure() {
            let id = one_line(&rehearsal.id, 80);
            let problem = format!("{id} fails at `{}`: {}", stage.name, stage.detail);
            let hint = "rehearse that task alone with -v, which shows all that it prints";
            return Err(Error::Incomplete(problem).with_hint(Some(hint)));
        }
    }
    Ok(())
}
