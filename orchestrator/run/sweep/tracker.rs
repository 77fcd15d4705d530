//! Keeps a sweep's [`Snapshot`] up to date, saves it, and tells the observer of each change.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::status::{Snapshot, Stage, TaskProgress};
use super::{TaskOutcome, TaskRequest};
use crate::foundation::clock;
use crate::foundation::error::Result;
use crate::foundation::event::{Event, Listener};
use crate::host::instance::Instance;
use crate::host::slot::{Layout, Slot};

/// Follows a sweep's progress. It is called from every thread of the sweep, but by one at a time.
pub trait Observer: Sync {
    /// Something has changed for the task at this position. Most changes come with an event.
    fn observe(&self, snapshot: &Snapshot, task: usize, event: Option<Event>);
}

pub(super) struct StatusTracker<'a> {
    snapshot: Mutex<Snapshot>,
    /// Where the snapshot is saved.
    folder: PathBuf,
    observer: &'a dyn Observer,
}

/// Updates one task's part of the snapshot. It is also the listener for that task's events.
pub(super) struct TaskTracker<'a> {
    sweep: &'a StatusTracker<'a>,
    position: usize,
}

impl<'a> StatusTracker<'a> {
    pub fn new(
        requests: &[TaskRequest],
        layout: &Layout,
        instance: &Instance,
        observer: &'a dyn Observer,
    ) -> Self {
        let snapshot = Snapshot {
            pid: std::process::id(),
            started_at: clock::now(),
            slots: layout.slots.iter().map(Slot::to_string).collect(),
            tasks: requests.iter().map(TaskProgress::waiting).collect(),
            remaining_s: None,
        };
        Self {
            snapshot: Mutex::new(snapshot),
            folder: instance.folder().into(),
            observer,
        }
    }

    pub fn task(&'a self, position: usize) -> TaskTracker<'a> {
        TaskTracker {
            sweep: self,
            position,
        }
    }

    fn update(
        &self,
        position: usize,
        event: Option<Event>,
        change: impl FnOnce(&mut TaskProgress),
    ) {
        let mut snapshot = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut snapshot.tasks[position]);
        snapshot.remaining_s = snapshot.estimate_remaining_s();

        // A status that cannot be written is no reason to stop measuring.
        let _ = snapshot.save(&self.folder);
        self.observer.observe(&snapshot, position, event);
    }
}

impl TaskTracker<'_> {
    /// `slots` are the positions of those that the task holds.
    pub fn enter(&self, stage: Stage, slots: &[usize]) {
        let activity = match stage {
            Stage::Waiting | Stage::Ready if slots.is_empty() => "waiting for a slot",
            _ => "",
        };
        self.set_stage(stage, slots, activity);
    }

    pub fn end(&self, result: &Result<TaskOutcome>) {
        match result {
            Ok(outcome) if outcome.unaffordable > 0 => self.set_stage(Stage::OutOfBudget, &[], ""),
            Ok(_) => self.set_stage(Stage::Done, &[], ""),
            Err(error) => self.set_stage(Stage::Failed, &[], &error.to_string()),
        }
    }

    /// The estimate of the remaining time rests on this until the task's first launch has ended.
    pub fn set_earlier_launch_s(&self, launch_s: Option<f64>) {
        self.sweep
            .update(self.position, None, |task| task.earlier_launch_s = launch_s);
    }

    fn set_stage(&self, stage: Stage, slots: &[usize], activity: &str) {
        self.sweep.update(self.position, None, |task| {
            task.stage = stage;
            task.slots = slots.into();
            task.activity = activity.into();
        });
    }
}

impl Listener for TaskTracker<'_> {
    fn on(&self, event: Event) {
        self.sweep
            .update(self.position, Some(event.clone()), |task| {
                task.record(&event)
            });
    }
}
