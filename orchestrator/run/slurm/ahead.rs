//! Does before a job is submitted what would need a network, or keep a GPU waiting.

use tokio_util::sync::CancellationToken;

use crate::analysis::schedule::Stop;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::executor::{Executor, ExecutorChoice, MemoryLimit};
use crate::host::instance::Instance;
use crate::host::slot::{Layout, Slot};
use crate::input::assets;
use crate::run::evaluate::Plan;
use crate::run::executors::{Executors, Work, unless_stopped};
use crate::run::sweep::{SweepOptions, TaskRequest};
use crate::run::workshop::Workshop;
use crate::trees::git::Network;

/// Fetches the task's repository, models and data, and builds what the home can keep of its images.
pub async fn prepare(
    request: &TaskRequest,
    options: &SweepOptions,
    home: &Home,
    listener: &dyn Listener,
    stop: &CancellationToken,
) -> Result<(), Stop> {
    let task = &request.task;
    let mut plan = Plan::new(task.clone(), home, Network::Allowed)?;
    let fetching = stop.run_until_cancelled(assets::fetch(task, home, listener));
    let Some(fetched) = fetching.await else {
        return Err(Error::Interrupted.into());
    };
    fetched?;

    let has_images_in_the_home = match options.executor {
        ExecutorChoice::Apptainer => true,
        ExecutorChoice::Process => task.pins().is_some(),
        // Each node has an engine of its own.
        ExecutorChoice::Docker => false,
    };
    if !has_images_in_the_home {
        return Ok(());
    }

    plan.add_samples(request.samples.clone())?;
    listener.on(Event::Preparing(&format!(
        "making the images of {}",
        task.id
    )));
    let executors = Executors {
        choice: options.executor,
        home,
        instance: &Instance::new(home)?,
        memory: MemoryLimit::Ignored,
        disk: options.disk,
        listener,
        stop,
    };
    let building = Building {
        plan: &plan,
        executors: &executors,
        slot: Layout::whole_host_without_gpus(),
    };
    match executors.run(building).await? {
        Some(failure) => Err(failure.into()),
        None => Ok(()),
    }
}

struct Building<'a> {
    plan: &'a Plan,
    executors: &'a Executors<'a>,
    slot: Slot,
}

impl Work for Building<'_> {
    /// Why the base's or the parent's image could not be made.
    type Output = Option<Failure>;

    async fn with(self, executor: &impl Executor) -> Result<Option<Failure>> {
        let work = async {
            match self.build(executor).await {
                Ok(()) => Ok(None),
                Err(Stop::Failed(failure)) => Ok(Some(failure)),
                Err(Stop::Fatal(error)) => Err(error),
            }
        };
        let result = unless_stopped(self.executors.stop, work).await;
        executor.clean_up().await;
        result
    }
}

impl Building<'_> {
    async fn build(&self, executor: &impl Executor) -> Result<(), Stop> {
        let plan = self.plan;
        let workshop = Workshop {
            plan,
            executor,
            slot: &self.slot,
            scratch: self.executors.instance.folder(),
        };
        let base = workshop.base().await?;
        // The process executor keeps its environment and its downloads, but no arm.
        if !self.executors.choice.uses_images() {
            return Ok(());
        }

        let parent = workshop.arm(&base, &base, &plan.parent).await?;
        for arm in plan.arms() {
            if *arm == plan.parent {
                continue;
            }
            // An arm that fails to build fails again in the job, which stores that as its result.
            if let Err(Stop::Fatal(error)) = workshop.arm(&base, &parent, arm).await {
                return Err(error.into());
            }
        }
        Ok(())
    }
}
