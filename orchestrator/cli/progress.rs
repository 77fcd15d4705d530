//! Turns the events of a sweep into messages, log entries and the contents of its bars.

use super::output;
use super::watch::{self, SweepView};
use crate::foundation::event::{Event, Listener};
use crate::foundation::metric::Metric;
use crate::foundation::outcome::Failure;
use crate::foundation::text::one_line;
use crate::results::report::describe;
use crate::results::report::table::figure;
use crate::run::sweep::{Observer, Snapshot, Stage, TaskProgress};

/// Shows a sweep. Its bars go when it is dropped.
pub struct SweepProgress;

/// Shows the events that come outside a sweep.
pub struct Notes;

impl Observer for SweepProgress {
    fn observe(&self, snapshot: &Snapshot, task: usize, event: Option<Event>) {
        let task = &snapshot.tasks[task];
        match event {
            Some(event) => report_event(snapshot, task, &event),
            None => report_stage(snapshot, task),
        }
        if watch::has_bars() {
            watch::show_sweep(view(snapshot));
        }
    }
}

impl Drop for SweepProgress {
    fn drop(&mut self) {
        watch::hide_sweep();
    }
}

impl Listener for Notes {
    fn on(&self, event: Event) {
        let line = describe_event(&event);
        if is_routine(&event) {
            tracing::info!("{line}");
        } else {
            output::note(line);
        }
    }
}

fn report_event(snapshot: &Snapshot, task: &TaskProgress, event: &Event) {
    if shows_that_measuring_began(event) {
        watch::open_log();
    }
    let line = with_task_name(snapshot, task, &describe_event(event));
    let bars_say_enough =
        watch::has_bars() && matches!(event, Event::Preparing(_) | Event::LaunchEnded { .. });
    if bars_say_enough || is_routine(event) {
        tracing::info!("{line}");
    } else {
        output::note(line);
    }
}

/// Until then a task can still be refused for its input, such as a commit that does not exist.
fn shows_that_measuring_began(event: &Event) -> bool {
    !matches!(event, Event::Preparing(_) | Event::Warning(_))
}

/// Whether an event is worth a line only in the log.
fn is_routine(event: &Event) -> bool {
    matches!(
        event,
        Event::Planned { reused: 0, .. } | Event::LaunchStarted { .. }
    )
}

/// Announces the end of one task among several. The end of a lone task is the command's own.
fn report_stage(snapshot: &Snapshot, task: &TaskProgress) {
    if snapshot.tasks.len() == 1 || !task.stage.is_over() {
        tracing::debug!("stage: {}, slots: {:?}", task.stage, task.slots);
        return;
    }
    let ending = if task.stage == Stage::Failed {
        task.activity.clone()
    } else {
        format!("{}; {}", task.stage, describe::outlook(snapshot))
    };
    output::note(with_task_name(snapshot, task, &ending));
}

/// Says which task a line is about, if the sweep has several.
fn with_task_name(snapshot: &Snapshot, task: &TaskProgress, line: &str) -> String {
    if snapshot.tasks.len() > 1 {
        format!("{}: {line}", one_line(&task.task_id, 80))
    } else {
        line.into()
    }
}

fn view(snapshot: &Snapshot) -> SweepView {
    SweepView {
        samples: snapshot.tasks.iter().map(|task| task.samples as u64).sum(),
        settled: snapshot.tasks.iter().map(|task| task.settled as u64).sum(),
        outlook: describe::outlook(snapshot),
        slots: describe::slots(snapshot),
    }
}

fn describe_event(event: &Event) -> String {
    match *event {
        Event::Preparing(what) => what.into(),
        Event::Warning(warning) => format!("warning: {warning}"),
        Event::Planned { to_do, reused: 0 } => format!("{to_do} sample(s) are to be measured"),
        Event::Planned { reused, .. } => {
            format!("{reused} sample(s) have a stored result already; --remeasure runs them again")
        }
        Event::LaunchStarted { arm, phase, block } => {
            format!("{arm}: {} starts", phase.describe(block))
        }
        Event::LaunchEnded {
            arm,
            phase,
            block,
            seconds,
            result,
        } => {
            let launch = phase.describe(block);
            let result = describe_result(result);
            format!("{arm}: {launch} ({seconds:.1} s): {result}")
        }
        Event::Settled {
            sample,
            status,
            failure,
        } => match failure {
            Some(failure) => format!("{sample}: {status} ({})", failure.cause),
            None => format!("{sample}: {status}"),
        },
    }
}

fn describe_result(result: Result<Option<(Metric, f64)>, &Failure>) -> String {
    match result {
        Ok(Some((metric, value))) => format!("{metric} {}", figure(Some(value))),
        Ok(None) => "done".into(),
        Err(failure) => format!("{}: {}", failure.cause, failure.error),
    }
}
