//! Where a running sweep stands.

use super::duration;
use crate::foundation::text::one_line;
use crate::results::report::table::{columns, paragraphs};
use crate::run::sweep::{Snapshot, Stage, TaskProgress};

/// The length of `2025-01-31T12:00:00`, which is a timestamp without its fraction and zone.
const DATE_AND_TIME_LENGTH: usize = 19;
const ACTIVITY_WIDTH: usize = 200;

/// What `evalk status` prints for one process: its outlook, its slots and a table of its tasks.
pub fn sweep(snapshot: &Snapshot) -> String {
    let started_at = snapshot.started_at.get(..DATE_AND_TIME_LENGTH);
    let since = started_at.unwrap_or_default().replace('T', " ");
    let mut opening = format!(
        "Process {}, since {since} UTC: {}\n",
        snapshot.pid,
        outlook(snapshot)
    );
    for slot in slots(snapshot) {
        opening += &format!("  {slot}\n");
    }

    let header = ["task", "stage", "samples", "launches", "GPU time", "now"];
    let table = columns(header, snapshot.tasks.iter().map(task_line));
    paragraphs([opening, table])
}

/// One line with the tasks that are over, the time that is left, and the tasks that come next.
pub fn outlook(snapshot: &Snapshot) -> String {
    let tasks = &snapshot.tasks;
    let over = tasks.iter().filter(|task| task.stage.is_over()).count();
    let mut parts = vec![format!("{over}/{} tasks", tasks.len())];

    if let Some(seconds) = snapshot.remaining_s
        && seconds > 0.0
    {
        parts.push(format!("ETA {}", duration(seconds)));
    }
    for task in tasks {
        if comes_next(task) {
            parts.push(format!("next {}", activity(task)));
        }
    }
    parts.join(", ")
}

/// A line for each slot, with what the task that holds it is doing.
pub fn slots(snapshot: &Snapshot) -> Vec<String> {
    let tasks = &snapshot.tasks;
    let mut lines = Vec::new();
    for (position, slot) in snapshot.slots.iter().enumerate() {
        let holder = tasks.iter().find(|task| task.slots.contains(&position));
        lines.push(match holder {
            Some(task) => format!("{slot}  {}", activity(task)),
            None => format!("{slot}  idle"),
        });
    }
    lines
}

fn task_line(task: &TaskProgress) -> Vec<String> {
    vec![
        task.task_id.clone(),
        task.stage.to_string(),
        format!("{}/{}", task.settled, task.samples),
        task.launches.to_string(),
        duration(task.gpu_seconds),
        task.activity.clone(),
    ]
}

/// Whether work on it has begun, though it holds no slot yet.
fn comes_next(task: &TaskProgress) -> bool {
    task.slots.is_empty() && matches!(task.stage, Stage::Preparing | Stage::Ready)
}

/// The task's id and what it is doing, or its stage if it has not said.
fn activity(task: &TaskProgress) -> String {
    let text = if task.activity.is_empty() {
        format!("{}: {}", task.task_id, task.stage)
    } else {
        format!("{}: {}", task.task_id, task.activity)
    };
    one_line(&text, ACTIVITY_WIDTH)
}
