//! Where each task of a sweep stands. It is shown as progress, and kept in a file for `evalk status`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::forecast::usual_launches;
use super::{TaskOutcome, TaskRequest};
use crate::foundation::error::Result;
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Home;
use crate::foundation::phase::Phase;
use crate::host::instance::{Instance, InstanceScan};
use crate::host::slot::{Layout, Slot};

const FILE: &str = "status.json";

/// Hears from every thread of a sweep, one at a time.
pub trait Observer: Sync {
    /// Something has changed for the task at this position. Most changes come with an event.
    fn observe(&self, snapshot: &Snapshot, task: usize, event: Option<Event>);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub pid: u32,
    pub started_at: String,
    /// Each slot's GPUs and cores.
    pub slots: Vec<String>,
    pub tasks: Vec<TaskProgress>,
    /// Known once some launch has been timed, now or earlier.
    pub remaining_s: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskProgress {
    pub task_id: String,
    pub stage: Stage,
    /// The positions of the slots that it holds.
    pub slots: Vec<usize>,
    pub activity: String,
    /// Less those with a stored result, once that is known.
    pub samples: usize,
    pub settled: usize,
    pub launches: usize,
    pub gpu_seconds: f64,
    /// A sample can be settled again.
    #[serde(skip)]
    settled_names: BTreeSet<String>,
    slots_needed: usize,
    earlier_launch_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    #[default]
    Waiting,
    Preparing,
    /// Built, and waiting for a slot.
    Ready,
    Measuring,
    Done,
    OutOfBudget,
    Failed,
}

pub(super) struct StatusTracker<'a> {
    snapshot: Mutex<Snapshot>,
    file: PathBuf,
    observer: &'a dyn Observer,
}

/// One task's line on the board.
pub(super) struct Entry<'a> {
    tracker: &'a StatusTracker<'a>,
    position: usize,
}

/// The sweeps that are running in a home.
pub fn running(home: &Home) -> Vec<Snapshot> {
    let read =
        |folder: &PathBuf| serde_json::from_slice(&std::fs::read(folder.join(FILE)).ok()?).ok();
    InstanceScan::take(home)
        .running
        .iter()
        .filter_map(read)
        .collect()
}

impl<'a> StatusTracker<'a> {
    pub fn new(
        orders: &[TaskRequest],
        layout: &Layout,
        owner: &Instance,
        observer: &'a dyn Observer,
    ) -> Self {
        let waiting = |TaskRequest { task, samples, .. }: &TaskRequest| TaskProgress {
            task_id: task.id.clone(),
            samples: samples.len(),
            slots_needed: task.gpus.max(1),
            ..TaskProgress::default()
        };
        let snapshot = Snapshot {
            pid: std::process::id(),
            started_at: crate::foundation::clock::now(),
            slots: layout.slots.iter().map(Slot::to_string).collect(),
            tasks: orders.iter().map(waiting).collect(),
            remaining_s: None,
        };
        Self {
            snapshot: Mutex::new(snapshot),
            file: owner.folder().join(FILE),
            observer,
        }
    }

    pub fn entry(&'a self, position: usize) -> Entry<'a> {
        Entry {
            tracker: self,
            position,
        }
    }
}

impl Entry<'_> {
    pub fn enter(&self, stage: Stage, slots: &[usize]) {
        let activity = match stage {
            Stage::Waiting | Stage::Ready if slots.is_empty() => "waiting for a slot",
            _ => "",
        };
        self.update(None, |task| {
            (task.stage, task.slots, task.activity) = (stage, slots.into(), activity.into())
        });
    }

    pub fn expect(&self, launch_s: Option<f64>) {
        self.update(None, |task| task.earlier_launch_s = launch_s);
    }

    pub fn end(&self, result: &Result<TaskOutcome>) {
        let (stage, activity) = match result {
            Ok(done) if done.unaffordable > 0 => (Stage::OutOfBudget, String::new()),
            Ok(_) => (Stage::Done, String::new()),
            Err(error) => (Stage::Failed, error.to_string()),
        };
        self.update(None, |task| {
            (task.stage, task.slots, task.activity) = (stage, Vec::new(), activity)
        });
    }

    fn update(&self, event: Option<Event>, change: impl FnOnce(&mut TaskProgress)) {
        let StatusTracker {
            snapshot,
            file,
            observer,
        } = self.tracker;
        let mut snapshot = snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut snapshot.tasks[self.position]);
        snapshot.remaining_s = snapshot.remaining();
        // A status that cannot be written is no reason to stop measuring.
        let (partial, json) = (
            file.with_extension("new"),
            serde_json::to_vec(&*snapshot).expect("plain data"),
        );
        let _ = std::fs::write(&partial, json).and_then(|()| std::fs::rename(&partial, file));
        observer.observe(&snapshot, self.position, event);
    }
}

impl Listener for Entry<'_> {
    fn on(&self, event: Event) {
        self.update(Some(event.clone()), |task| match event {
            Event::Preparing(what) | Event::Warning(what) => task.activity = what.into(),
            Event::Planned { to_do, .. } => task.samples = to_do,
            Event::LaunchStarted { arm, phase, block } => {
                task.activity = format!("{arm}: {}", phase.describe(block))
            }
            Event::LaunchEnded {
                phase: Phase::Build,
                ..
            } => {}
            Event::LaunchEnded { seconds, .. } => {
                task.launches += 1;
                task.gpu_seconds += seconds * task.slots_needed as f64;
            }
            Event::Settled { sample, .. } => {
                task.settled += usize::from(task.settled_names.insert(sample.into()))
            }
        });
    }
}

impl Snapshot {
    /// A task with no launch time of its own is taken to be like the others.
    fn remaining(&self) -> Option<f64> {
        let known: Vec<_> = self
            .tasks
            .iter()
            .filter_map(TaskProgress::launch_s)
            .collect();
        let usual = (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)?;
        let (mut longest, mut total) = (0.0_f64, 0.0);
        for task in self.tasks.iter().filter(|task| !task.stage.is_over()) {
            let open = task.samples.saturating_sub(task.settled);
            let launches =
                (usual_launches(task.samples) - task.launches as f64).max(open.max(1) as f64);
            let seconds = launches * task.launch_s().unwrap_or(usual);
            (longest, total) = (
                longest.max(seconds),
                total + seconds * task.slots_needed as f64,
            );
        }
        Some(longest.max(total / self.slots.len() as f64))
    }
}

impl TaskProgress {
    fn launch_s(&self) -> Option<f64> {
        let own = (self.launches > 0)
            .then(|| self.gpu_seconds / (self.launches * self.slots_needed) as f64);
        own.or(self.earlier_launch_s)
    }
}

impl Stage {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::OutOfBudget | Self::Failed)
    }
}
