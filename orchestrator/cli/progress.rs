//! Shows an evaluation's events: under a bar on a terminal, and as plain lines elsewhere.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use evalk::event::{Event, Listener};
use evalk::observation::Phase;
use evalk::report::table::figure;
use indicatif::{ProgressBar, ProgressStyle};

use super::output;

pub struct Progress {
    bar: ProgressBar,
    settled: RefCell<HashSet<String>>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} [{bar:24}] {pos}/{len} samples  {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("a valid template").progress_chars("=> "));
        // Seldom, since the ticks run on the cores that are being measured.
        bar.enable_steady_tick(Duration::from_secs(1));
        Self { bar, settled: RefCell::default() }
    }

    fn line(&self, line: String) {
        self.bar.suspend(|| output::note(line));
    }
}

impl Listener for Progress {
    fn on(&self, event: Event) {
        match event {
            Event::Preparing(what) if self.bar.is_hidden() => self.line(what.into()),
            Event::Preparing(what) => self.bar.set_message(what.to_owned()),
            Event::Warning(warning) => self.line(format!("warning: {warning}")),
            Event::Planned { to_do, reused } => {
                self.bar.set_length(to_do as u64);
                if reused > 0 {
                    self.line(format!("{reused} sample(s) have a stored result already; --remeasure runs them again"));
                }
            }
            Event::LaunchStarted { arm, phase, block } => {
                self.bar.set_message(format!("{arm}: {}", step(phase, block)))
            }
            Event::LaunchEnded { arm, phase, block, seconds, result } if self.bar.is_hidden() => {
                let result = match result {
                    Ok(Some((metric, value))) => format!("{metric} {}", figure(Some(value))),
                    Ok(None) => "done".into(),
                    Err(failure) => format!("{}: {}", failure.cause, failure.error),
                };
                self.line(format!("{arm}: {} ({seconds:.1} s): {result}", step(phase, block)));
            }
            Event::LaunchEnded { .. } => {}
            Event::Settled { sample, status, failure } => {
                self.settled.borrow_mut().insert(sample.into());
                self.bar.set_position(self.settled.borrow().len() as u64);
                self.line(format!(
                    "{sample}: {status}{}",
                    failure.map(|why| format!(" ({})", why.cause)).unwrap_or_default()
                ));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn step(phase: Phase, block: u32) -> String {
    match phase {
        Phase::Build => "image".into(),
        Phase::Timed => format!("timed launch in block {block}"),
        Phase::Untimed | Phase::Control => format!("{phase} launch"),
    }
}
