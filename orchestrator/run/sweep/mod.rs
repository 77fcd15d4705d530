//! Runs tasks over all the slots of a host. Every command that launches anything goes through here.
//!
//! Each task that is under way has a thread of its own, so that one task's git or tar work never holds up another's launch.

mod budget;
mod forecast;
mod job;
mod sittings;
mod status;

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::budget::Budget;
pub use self::forecast::Forecast;
use self::job::Job;
use self::status::StatusTracker;
pub use self::status::{Observer, Snapshot, Stage, TaskProgress, running};
use crate::analysis::schedule::Conclusion;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::executor::ExecutorKind;
use crate::host::gc::DiskLimits;
use crate::host::instance::Instance;
use crate::host::slot::{Layout, Pool, SlotOptions};
use crate::input::samples::Sample;
use crate::input::task::Task;
use crate::run::design::Design;
use crate::run::evaluate::Settings;

/// One task's work. With no samples, its references are measured alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRequest {
    /// With both commits as full hashes.
    pub task: Task,
    pub samples: Vec<Sample>,
    /// If there is one, it is the work, and `task` says only what it needs.
    pub study: Option<Design>,
}

impl TaskRequest {
    pub fn samples(samples: Vec<Sample>, task: Task) -> Self {
        Self {
            task,
            samples,
            study: None,
        }
    }

    pub fn study(design: Design) -> Self {
        let largest = design
            .arms
            .iter()
            .map(|arm| &arm.task)
            .max_by_key(|task| task.gpus)
            .expect("a study has arms");
        Self {
            task: Task {
                id: design.id.clone(),
                ..largest.clone()
            },
            samples: Vec::new(),
            study: Some(design),
        }
    }
}

/// How to carry orders out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SweepOptions {
    pub executor: ExecutorKind,
    pub settings: Settings,
    pub split: SlotOptions,
    pub disk: DiskLimits,
    /// The most samples of each agent in one sitting.
    pub batch: Option<NonZeroUsize>,
    /// In GPU time. A task without GPUs counts as having one.
    pub budget: Option<Duration>,
}

/// How far an order got.
#[derive(Default)]
pub struct TaskOutcome {
    /// Of its last sitting, if it needed one.
    pub conclusion: Option<Conclusion>,
    /// The samples for which the budget did not last.
    pub unaffordable: usize,
    /// The first arm of a study that had a launch fail.
    pub failed_arm: Option<Failure>,
}

pub struct Sweep<'a> {
    pub home: &'a Home,
    pub terms: &'a SweepOptions,
    pub observer: &'a dyn Observer,
    /// Ends every launch, in order.
    pub stop: &'a CancellationToken,
}

/// What the jobs of one sweep share.
struct Shared<'a> {
    sweep: &'a Sweep<'a>,
    owner: &'a Instance,
    layout: &'a Layout,
    pool: Pool<'a>,
    tracker: StatusTracker<'a>,
    budget: Budget,
}

impl Sweep<'_> {
    /// Returns what became of each order. One that fails does not stop the others.
    pub fn run(&self, orders: &[TaskRequest]) -> Result<Vec<Result<TaskOutcome>>> {
        let (layout, owner) = (
            &Layout::detect(&self.terms.split)?,
            &Instance::new(self.home)?,
        );
        let tracker = StatusTracker::new(orders, layout, owner, self.observer);
        let shared = Shared {
            sweep: self,
            owner,
            layout,
            pool: Pool::new(layout),
            tracker,
            budget: Budget::new(self.terms.budget),
        };
        // A task that needs several slots at once would otherwise wait until all the others have ended.
        let mut queue: Vec<_> = orders.iter().enumerate().collect();
        queue.sort_by_key(|(_, order)| std::cmp::Reverse(order.task.gpus.max(1)));
        let next = AtomicUsize::new(0);
        let work = || {
            let jobs = std::iter::from_fn(|| queue.get(next.fetch_add(1, SeqCst)));
            jobs.map(|(at, order)| (*at, Job::new(&shared, *at, order).run()))
                .collect::<Vec<_>>()
        };
        let mut results = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..shared.pool.capacity().min(orders.len()))
                .map(|_| scope.spawn(work))
                .collect();
            let finished = workers.into_iter().map(|worker| {
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            finished.flatten().collect::<Vec<_>>()
        });
        if self.stop.is_cancelled() {
            return Err(Error::Interrupted);
        }
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
