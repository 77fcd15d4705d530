//! Shows a sweep: on a terminal as a bar with a line for each slot, and elsewhere as plain lines.

use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output;
use crate::foundation::event::{Event, Listener};
use crate::foundation::text::one_line;
use crate::results::report::describe;
use crate::results::report::table::figure;
use crate::run::sweep::{Observer, Snapshot, Stage};

pub struct Progress {
    all: MultiProgress,
    /// The whole sweep's, and then each slot's.
    bars: OnceLock<Vec<ProgressBar>>,
}

/// For the events that come before a sweep.
pub struct Notes;

impl Progress {
    pub fn new() -> Self {
        Self {
            all: MultiProgress::new(),
            bars: OnceLock::new(),
        }
    }

    fn draw(&self, snapshot: &Snapshot) {
        let bars = self.bars.get_or_init(|| {
            let bar = |template| {
                let style = ProgressStyle::with_template(template)
                    .expect("a valid template")
                    .progress_chars("=> ");
                self.all.add(ProgressBar::new(0).with_style(style))
            };
            let whole = bar("{elapsed_precise} [{bar:24}] {pos}/{len} samples  {wide_msg}");
            // Seldom, since the ticks may run on the cores that are being measured.
            whole.enable_steady_tick(Duration::from_secs(1));
            [whole]
                .into_iter()
                .chain(snapshot.slots.iter().map(|_| bar("  {wide_msg}")))
                .collect()
        });
        bars[0].set_length(snapshot.tasks.iter().map(|task| task.samples as u64).sum());
        bars[0].set_position(snapshot.tasks.iter().map(|task| task.settled as u64).sum());
        bars[0].set_message(describe::outlook(snapshot));
        bars[1..]
            .iter()
            .zip(describe::slots(snapshot))
            .for_each(|(bar, line)| bar.set_message(line));
    }
}

impl Observer for Progress {
    fn observe(&self, snapshot: &Snapshot, task: usize, event: Option<Event>) {
        let (task, is_one_of_many, is_plain) = (
            &snapshot.tasks[task],
            snapshot.tasks.len() > 1,
            self.all.is_hidden(),
        );
        let line = match event {
            Some(Event::Preparing(_) | Event::LaunchEnded { .. }) if !is_plain => None,
            Some(event) => line(event),
            None if is_one_of_many && task.stage == Stage::Failed => Some(task.activity.clone()),
            None if is_one_of_many && task.stage.is_over() => {
                Some(format!("{}; {}", task.stage, describe::outlook(snapshot)))
            }
            None => None,
        };
        let prefix = if is_one_of_many {
            format!("{}: ", one_line(&task.task_id, 80))
        } else {
            String::new()
        };
        if let Some(line) = line {
            self.all
                .suspend(|| output::note(format_args!("{prefix}{line}")));
        }
        if !is_plain {
            self.draw(snapshot);
        }
    }
}

impl Listener for Notes {
    fn on(&self, event: Event) {
        line(event).into_iter().for_each(output::note);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bars
            .get()
            .into_iter()
            .flatten()
            .for_each(ProgressBar::finish_and_clear);
    }
}

fn line(event: Event) -> Option<String> {
    Some(match event {
        Event::Preparing(what) => what.into(),
        Event::Warning(warning) => format!("warning: {warning}"),
        Event::Planned { reused: 0, .. } | Event::LaunchStarted { .. } => return None,
        Event::Planned { reused, .. } => {
            format!("{reused} sample(s) have a stored result already; --remeasure runs them again")
        }
        Event::LaunchEnded {
            arm,
            phase,
            block,
            seconds,
            result,
        } => {
            let result = match result {
                Ok(Some((metric, value))) => format!("{metric} {}", figure(Some(value))),
                Ok(None) => "done".into(),
                Err(failure) => format!("{}: {}", failure.cause, failure.error),
            };
            format!(
                "{arm}: {} ({seconds:.1} s): {result}",
                phase.describe(block)
            )
        }
        Event::Settled {
            sample,
            status,
            failure,
        } => {
            format!(
                "{sample}: {status}{}",
                failure
                    .map(|why| format!(" ({})", why.cause))
                    .unwrap_or_default()
            )
        }
    })
}
