//! Whether a task can judge anything, from a sitting of its references alone.

use serde::Serialize;

use super::{Judge, Sitting};
use crate::foundation::metric::Metric;
use crate::trees::reach::Reach;

#[derive(Debug, Serialize)]
pub struct Validation {
    pub task_id: String,
    pub can_judge: bool,
    pub parent_runs: bool,
    pub human_runs: bool,
    /// `None` if nothing checked it.
    pub human_is_correct: Option<bool>,
    pub reach: Option<Reach>,
    pub metric: Metric,
    pub speedup: Option<f64>,
    pub speedup_low: Option<f64>,
    pub speedup_high: Option<f64>,
    /// The relative standard deviation of one launch.
    pub noise: Option<f64>,
    pub launches: usize,
    /// For a sample as good as the human's to be shown faster four times out of five.
    pub launches_needed: Option<usize>,
}

impl Validation {
    pub fn new(sitting: &Sitting, judge: &Judge) -> Self {
        let [parent, human] = [&sitting.parent, &sitting.human].map(|arm| sitting.of(arm));
        let speedup = judge.speedup(&sitting.human);
        let (speedup_low, speedup_high) = speedup.and_then(|speedup| speedup.interval).unzip();
        // A script's wrong answer from the human ends the sitting before anything is timed.
        let was_stopped = sitting.task.has_script()
            && human
                .answer
                .as_ref()
                .is_some_and(|answer| !answer.exited_well);
        let human_runs = !human.timed.is_empty() || was_stopped;
        Self {
            task_id: sitting.task.id.clone(),
            can_judge: judge.task_can_judge(),
            parent_runs: !parent.timed.is_empty() || was_stopped,
            human_runs,
            human_is_correct: (human_runs && sitting.is_checked())
                .then(|| sitting.is_correct(&sitting.human)),
            reach: human.trace.as_ref().map(|trace| trace.reach),
            metric: sitting.task.primary().metric(),
            speedup: speedup.map(|speedup| speedup.estimate),
            speedup_low,
            speedup_high,
            noise: judge.noise(),
            launches: human.timed.len(),
            launches_needed: judge.launches_needed(),
        }
    }
}
