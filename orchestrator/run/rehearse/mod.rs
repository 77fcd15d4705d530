//! Takes a task as far as it can go without a GPU. Nothing here is stored.
//!
//! [`stand_ins`] says what takes the place of the GPU, the server, and any model or data that
//! cannot be had. They are built into an image on top of the task's own, in which the [`stages`]
//! then run the task's exact commands.

mod stages;
mod stand_ins;

use serde::Serialize;

use self::stages::Stages;
use self::stand_ins::StandIns;
use crate::analysis::schedule::Stop;
use crate::foundation::error::Result;
use crate::foundation::event::Event;
use crate::foundation::outcome::Failure;
use crate::host::executor::{Executor, REHEARSAL};
use crate::host::slot::Slot;
use crate::input::task::Task;
use crate::run::evaluate::Plan;
use crate::run::executors::{Executors, Work, unless_stopped};
use crate::run::workshop::Workshop;
use crate::trees::git::Network;

const ENVIRONMENT: &str = "environment";

/// How far one task got.
#[derive(Serialize)]
pub struct Rehearsal {
    pub id: String,
    pub workload: String,
    pub passed: bool,
    /// A stage that rests on one that failed is left out.
    pub stages: Vec<Stage>,
}

#[derive(Serialize)]
pub struct Stage {
    pub name: String,
    pub passed: bool,
    /// How far it got, or why it failed.
    pub detail: String,
    /// What was not the real thing.
    pub stood_in: Vec<String>,
}

impl Stage {
    fn new(name: &str, result: Result<String, Failure>, stood_in: Vec<String>) -> Self {
        Self {
            name: name.into(),
            passed: result.is_ok(),
            detail: result.unwrap_or_else(|failure| failure.error),
            stood_in,
        }
    }

    fn failed(name: &str, why: &str) -> Self {
        Self {
            name: name.into(),
            passed: false,
            detail: why.into(),
            stood_in: Vec::new(),
        }
    }
}

impl Rehearsal {
    pub fn first_failure(&self) -> Option<&Stage> {
        self.stages.iter().find(|stage| !stage.passed)
    }
}

/// `slot` must have no GPU.
pub async fn rehearse(task: &Task, executors: &Executors<'_>, slot: &Slot) -> Result<Rehearsal> {
    let stages = match task.declared_obstacle() {
        Some(obstacle) => vec![Stage::failed("obstacle", obstacle)],
        None => {
            let mut task = task.clone();
            if task.engine().is_some() {
                task.image.args.insert(REHEARSAL.into(), "1".into());
            }
            let rehearsing = Rehearsing {
                plan: &Plan::new(task, executors.home, Network::Allowed)?,
                executors,
                slot,
            };
            executors.run(rehearsing).await?
        }
    };
    Ok(Rehearsal {
        id: task.id.clone(),
        workload: task.primary().name.clone(),
        passed: stages.iter().all(|stage| stage.passed),
        stages,
    })
}

struct Rehearsing<'a> {
    plan: &'a Plan,
    executors: &'a Executors<'a>,
    slot: &'a Slot,
}

impl Work for Rehearsing<'_> {
    type Output = Vec<Stage>;

    async fn with(self, executor: &impl Executor) -> Result<Vec<Stage>> {
        let work = async {
            match Box::pin(self.run(executor)).await {
                Ok(stages) => Ok(stages),
                Err(Stop::Failed(failure)) => Ok(vec![Stage::failed(ENVIRONMENT, &failure.error)]),
                Err(Stop::Fatal(error)) => Err(error),
            }
        };
        let result = unless_stopped(self.executors.stop, work).await;
        executor.clean_up().await;
        result
    }
}

impl Rehearsing<'_> {
    /// It stops early only if the images cannot be made.
    async fn run(&self, executor: &impl Executor) -> Result<Vec<Stage>, Stop> {
        let plan = self.plan;
        let listener = self.executors.listener;
        listener.on(Event::Preparing(&format!("rehearsing {}", plan.task.id)));
        for warning in plan.warnings(self.executors.choice)? {
            listener.on(Event::Warning(&warning));
        }
        let stand_ins = StandIns::for_task(&plan.task, self.executors.home, listener).await?;

        let workshop = Workshop {
            plan,
            executor,
            slot: self.slot,
            scratch: self.executors.instance.folder(),
        };
        let base = workshop.base().await?;
        let with_stand_ins = workshop.add(&base, &base, &stand_ins.recipe(&base)).await?;
        let parent = workshop.arm(&base, &with_stand_ins, &plan.parent).await?;
        let human = workshop.arm(&base, &parent, &plan.human).await?;

        let stages = Stages::new(&workshop, &stand_ins, parent);
        Ok(stages.run_all(&human).await?)
    }
}
