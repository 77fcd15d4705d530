//! What a sweep will take, worked out with no network, GPU or Docker.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{SweepOptions, TaskRequest};
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::Status;
use crate::host::executor::ExecutorKind;
use crate::host::slot::Layout;
use crate::input::samples::Sample;
use crate::input::task::Task;
use crate::run::evaluate::Preview;
use crate::storage::Store;

/// An arm's untimed launch and its timed ones, as in the simulation where the human's gain shows.
const USUAL_LAUNCHES: f64 = 3.5;
/// A good sample in ISO-Bench's published results took 56 s at the median. The audited workloads are longer.
const ENGINE_LAUNCH_S: f64 = 120.0;
/// ISO-Bench's own images are 17 to 22 GB.
const ENGINE_IMAGE_GB: f64 = 22.0;

#[derive(Debug, Serialize)]
pub struct Forecast {
    pub tasks: Vec<TaskForecast>,
    pub slots: usize,
    /// Over the tasks whose launch time is known or can be guessed.
    pub gpu_hours: f64,
    pub gpu_hours_at_limit: f64,
    pub wall_hours: f64,
    /// For the engines' images, if all are kept, and if only those in use are.
    pub disk_gb: f64,
    pub least_disk_gb: f64,
}

#[derive(Debug, Serialize)]
pub struct TaskForecast {
    pub task_id: String,
    pub gpus: usize,
    pub samples: usize,
    /// These very patches have a result, which stands unless the task or the host has changed.
    pub stored: usize,
    pub launches: f64,
    pub launches_at_limit: f64,
    pub launch_s: Option<f64>,
    pub launch_s_is_guessed: bool,
    pub gpu_hours: Option<f64>,
}

impl Forecast {
    pub async fn new(orders: &[TaskRequest], terms: &SweepOptions, home: &Home) -> Result<Self> {
        let (store, mut tasks) = (Store::open_or_empty(home).await?, Vec::new());
        for order in orders {
            tasks.push(TaskForecast::new(order, terms, &store, home).await?);
        }
        let slots = Layout::detect(&terms.split)?.slots.len();
        let hours =
            |task: &TaskForecast, launches| launches * task.launch_s.unwrap_or(0.0) / 3600.0;
        let gpu_hours = tasks
            .iter()
            .filter_map(|task| task.gpu_hours)
            .fold(0.0, |sum, hours| sum + hours);
        let has_image = |order: &TaskRequest| {
            terms.executor == ExecutorKind::Docker && order.task.profile.is_some()
        };
        let images = orders
            .iter()
            .zip(&tasks)
            .filter(|(order, task)| has_image(order) && task.launches > 0.0)
            .count();
        Ok(Self {
            slots,
            gpu_hours,
            gpu_hours_at_limit: tasks
                .iter()
                .map(|task| hours(task, task.launches_at_limit) * task.gpus.max(1) as f64)
                .sum(),
            wall_hours: tasks
                .iter()
                .map(|task| hours(task, task.launches))
                .fold(gpu_hours / slots as f64, f64::max),
            disk_gb: images as f64 * ENGINE_IMAGE_GB,
            least_disk_gb: images.min(slots + 1) as f64 * ENGINE_IMAGE_GB,
            tasks,
        })
    }
}

impl TaskForecast {
    async fn new(
        order: &TaskRequest,
        terms: &SweepOptions,
        store: &Store,
        home: &Home,
    ) -> Result<Self> {
        let TaskRequest { task, samples, .. } = order;
        let open = without_result(order, terms, store).await?;
        let (stored, max_launches) = (samples.len() - open.len(), terms.settings.max_launches);
        let arms = Preview::new(task.clone(), home, max_launches, |_| Ok(open))?
            .launches
            .arms as f64;
        let measured = store.launch_seconds(task).await?;
        let launch_s = measured.or(Some(guessed_launch_s(task)).filter(|guess| *guess > 0.0));
        let launches = (arms * USUAL_LAUNCHES.min(f64::from(1 + max_launches))).ceil();
        Ok(Self {
            task_id: task.id.clone(),
            gpus: task.gpus,
            samples: samples.len(),
            stored,
            launches,
            launches_at_limit: arms * f64::from(1 + max_launches),
            launch_s,
            launch_s_is_guessed: measured.is_none() && launch_s.is_some(),
            gpu_hours: launch_s
                .map(|seconds| launches * seconds * task.gpus.max(1) as f64 / 3600.0),
        })
    }
}

/// 0 for a task that is not an engine's, of which nothing is known.
pub(super) fn guessed_launch_s(task: &Task) -> f64 {
    if task.profile.is_some() {
        ENGINE_LAUNCH_S
    } else {
        0.0
    }
}

pub(super) fn usual_launches(samples: usize) -> f64 {
    (samples + 2) as f64 * USUAL_LAUNCHES
}

pub(super) fn worst_case_launches(arms: usize, max_launches: u32) -> f64 {
    if arms == 0 {
        0.0
    } else {
        (arms + 2) as f64 * f64::from(1 + max_launches)
    }
}

/// The samples whose patch has no stored result, whatever setup that was found under.
pub(super) async fn without_result(
    TaskRequest { task, samples, .. }: &TaskRequest,
    terms: &SweepOptions,
    store: &Store,
) -> Result<Vec<Sample>> {
    let mut stored = store.latest_samples(task).await?;
    stored.retain(|sample| sample.status != Status::InfraError && !terms.settings.remeasure);
    let stored: BTreeSet<_> = stored
        .into_iter()
        .map(|sample| (sample.agent, sample.sample_index, sample.patch))
        .collect();
    let mut open = samples.clone();
    open.retain(|sample| {
        !stored.contains(&(
            sample.agent.clone(),
            sample.index,
            digest::sha256(&sample.patch),
        ))
    });
    Ok(open)
}
