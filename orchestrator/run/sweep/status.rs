//! Where each task of a sweep stands, and how long the rest will take.
//!
//! A sweep shows this as its progress, and keeps it in a file for `evalk status`.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::TaskRequest;
use super::forecast::usual_launches;
use crate::foundation::event::Event;
use crate::foundation::home::Home;
use crate::foundation::phase::Phase;
use crate::host::instance::InstanceScan;

/// It is in the folder of the instance that runs the sweep.
const STATUS_FILE: &str = "status.json";

/// A whole sweep at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub pid: u32,
    pub started_at: String,
    /// Each slot's GPUs and cores.
    pub slots: Vec<String>,
    pub tasks: Vec<TaskProgress>,
    /// Known once some launch has been timed, in this sweep or an earlier one.
    pub remaining_s: Option<f64>,
}

/// One task of a sweep at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskProgress {
    pub task_id: String,
    pub stage: Stage,
    /// The positions of the slots that it holds.
    pub slots: Vec<usize>,
    /// What it is doing, or why it failed.
    pub activity: String,
    /// Once the task is planned, this leaves out the samples that have a stored result.
    pub samples: usize,
    pub settled: usize,
    pub launches: usize,
    pub gpu_seconds: f64,
    /// A sample can be settled more than once, and must count only once.
    #[serde(skip)]
    settled_names: BTreeSet<String>,
    slots_needed: usize,
    /// The length of a launch according to the store.
    pub(super) earlier_launch_s: Option<f64>,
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

/// The sweeps that are running in a home.
pub fn running(home: &Home) -> Vec<Snapshot> {
    let scan = InstanceScan::take(home);
    scan.running
        .iter()
        .filter_map(|folder| Snapshot::load(folder))
        .collect()
}

impl Snapshot {
    fn load(folder: &Path) -> Option<Self> {
        let json = fs::read(folder.join(STATUS_FILE)).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Replaces the file by a rename, so that a reader never sees half of it.
    pub(super) fn save(&self, folder: &Path) -> io::Result<()> {
        let path = folder.join(STATUS_FILE);
        let partial = path.with_extension("new");
        fs::write(&partial, serde_json::to_vec(self).expect("plain data"))?;
        fs::rename(&partial, &path)
    }

    /// The work that is left, spread over all slots, but no less than the longest task takes.
    pub(super) fn estimate_remaining_s(&self) -> Option<f64> {
        // A task with no launch time of its own is taken to be like the others.
        let usual_launch_s = self.mean_launch_s()?;

        let mut longest_s = 0.0_f64;
        let mut slot_seconds = 0.0;
        for task in self.tasks.iter().filter(|task| !task.stage.is_over()) {
            let seconds = task.launches_left() * task.launch_s().unwrap_or(usual_launch_s);
            longest_s = longest_s.max(seconds);
            slot_seconds += seconds * task.slots_needed as f64;
        }
        Some(longest_s.max(slot_seconds / self.slots.len() as f64))
    }

    fn mean_launch_s(&self) -> Option<f64> {
        let known: Vec<f64> = self
            .tasks
            .iter()
            .filter_map(TaskProgress::launch_s)
            .collect();
        if known.is_empty() {
            return None;
        }
        Some(known.iter().sum::<f64>() / known.len() as f64)
    }
}

impl TaskProgress {
    pub(super) fn waiting(request: &TaskRequest) -> Self {
        Self {
            task_id: request.task.id.clone(),
            samples: request.samples.len(),
            slots_needed: request.slots(),
            ..Self::default()
        }
    }

    pub(super) fn record(&mut self, event: &Event) {
        match *event {
            Event::Preparing(what) | Event::Warning(what) => self.activity = what.into(),
            Event::Planned { to_do, .. } => self.samples = to_do,
            Event::LaunchStarted { arm, phase, block } => {
                self.activity = format!("{arm}: {}", phase.describe(block));
            }
            Event::LaunchEnded { phase, seconds, .. } => {
                if phase != Phase::Build {
                    self.launches += 1;
                    self.gpu_seconds += seconds * self.slots_needed as f64;
                }
            }
            Event::Settled { sample, .. } => {
                let is_new = self.settled_names.insert(sample.into());
                if is_new {
                    self.settled += 1;
                }
            }
        }
    }

    /// The mean length of its launches in this sweep, or before the first, of its stored ones.
    fn launch_s(&self) -> Option<f64> {
        if self.launches == 0 {
            return self.earlier_launch_s;
        }
        Some(self.gpu_seconds / (self.launches * self.slots_needed) as f64)
    }

    /// A task that is past the usual number still needs a launch for each sample that is open.
    fn launches_left(&self) -> f64 {
        let usual = usual_launches(self.samples) - self.launches as f64;
        let open_samples = self.samples.saturating_sub(self.settled);
        usual.max(open_samples.max(1) as f64)
    }
}

impl Stage {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::OutOfBudget | Self::Failed)
    }
}
