//! A sweep: what it will take, and where it stands.

use crate::foundation::text::one_line;
use crate::results::report::table::{columns, or_nothing, paragraphs};
use crate::run::sweep::{Forecast, Snapshot, Stage, TaskProgress};

pub fn forecast(forecast: &Forecast) -> String {
    let Forecast {
        tasks,
        slots,
        gpu_hours,
        gpu_hours_at_limit,
        wall_hours,
        disk_gb,
        least_disk_gb,
    } = forecast;
    let rows = tasks.iter().map(|task| {
        let guessed = if task.launch_s_is_guessed { "*" } else { "" };
        let mut row = vec![task.task_id.clone()];
        row.extend(
            [task.gpus, task.samples, task.stored, task.launches as usize]
                .map(|count| count.to_string()),
        );
        row.push(or_nothing(
            task.launch_s
                .map(|seconds| format!("{seconds:.1} s{guessed}")),
        ));
        row.push(or_nothing(
            task.gpu_hours.map(|hours| format!("{hours:.2}")),
        ));
        row
    });
    let mut totals = format!(
        "About {gpu_hours:.2} GPU hours, and {gpu_hours_at_limit:.2} if no verdict is clear: {} on {slots} slot(s).\n\
         Disk: about {disk_gb:.0} GB for engines' images, or {least_disk_gb:.0} GB if --disk-budget keeps only those in \
         use. Models and other images come on top.\n",
        duration(wall_hours * 3600.0)
    );
    if tasks.iter().any(|task| task.launch_s_is_guessed) {
        totals += "* A guess. Once a task has been launched, its own time is used.\n";
    }
    let unknown = tasks
        .iter()
        .filter(|task| task.launch_s.is_none() && task.launches > 0.0)
        .count();
    if unknown > 0 {
        totals += &format!(
            "{unknown} task(s) have never been launched and are not counted; `evalk validate` times one.\n"
        );
    }
    paragraphs([
        columns(
            [
                "task",
                "gpus",
                "samples",
                "stored",
                "launches",
                "a launch",
                "GPU hours",
            ],
            rows,
        ),
        totals,
    ])
}

pub fn sweep(snapshot: &Snapshot) -> String {
    let (pid, since) = (
        snapshot.pid,
        snapshot
            .started_at
            .get(..19)
            .unwrap_or_default()
            .replace('T', " "),
    );
    let lines = slots(snapshot)
        .into_iter()
        .map(|line| format!("  {line}\n"))
        .collect::<String>();
    let tasks = snapshot.tasks.iter().map(|task| {
        let (settled, time) = (
            format!("{}/{}", task.settled, task.samples),
            duration(task.gpu_seconds),
        );
        vec![
            task.task_id.clone(),
            task.stage.to_string(),
            settled,
            task.launches.to_string(),
            time,
            task.activity.clone(),
        ]
    });
    paragraphs([
        format!(
            "Process {pid}, since {since} UTC: {}\n{lines}",
            outlook(snapshot)
        ),
        columns(
            ["task", "stage", "samples", "launches", "GPU time", "now"],
            tasks,
        ),
    ])
}

pub fn outlook(snapshot: &Snapshot) -> String {
    let in_stage = |holds: fn(Stage) -> bool| {
        snapshot
            .tasks
            .iter()
            .filter(|task| holds(task.stage))
            .count()
    };
    let ahead = snapshot.tasks.iter().filter(|task| {
        task.slots.is_empty() && matches!(task.stage, Stage::Preparing | Stage::Ready)
    });
    let mut parts = vec![format!(
        "{}/{} tasks",
        in_stage(Stage::is_over),
        snapshot.tasks.len()
    )];
    parts.extend(
        snapshot
            .remaining_s
            .filter(|seconds| *seconds > 0.0)
            .map(|seconds| format!("ETA {}", duration(seconds))),
    );
    parts.extend(ahead.map(|task| format!("next {}", doing(task))));
    parts.join(", ")
}

/// A line for each slot.
pub fn slots(snapshot: &Snapshot) -> Vec<String> {
    let holder = |position| {
        snapshot
            .tasks
            .iter()
            .find(|task| task.slots.contains(&position))
    };
    let line =
        |(position, slot)| format!("{slot}  {}", holder(position).map_or("idle".into(), doing));
    snapshot.slots.iter().enumerate().map(line).collect()
}

fn doing(task: &TaskProgress) -> String {
    let activity = if task.activity.is_empty() {
        task.stage.to_string()
    } else {
        task.activity.clone()
    };
    one_line(&format!("{}: {activity}", task.task_id), 200)
}

fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..120 => format!("{seconds} s"),
        ..7200 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
