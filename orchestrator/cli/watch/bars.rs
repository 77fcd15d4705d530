//! The lines that are redrawn at the bottom of a terminal: a sweep's bar, slots and activities.

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{activity_lines, masked};
use crate::foundation::activity::ActivityState;

const SWEEP_TEMPLATE: &str = "{elapsed_precise} [{bar:24}] {pos}/{len} samples  {wide_msg}";
const ROW_TEMPLATE: &str = "  {wide_msg}";

/// What the bars say of a sweep.
pub struct SweepView {
    pub samples: u64,
    pub settled: u64,
    pub outlook: String,
    /// A line for each slot.
    pub slots: Vec<String>,
}

/// Dropping it clears its lines from the terminal.
pub struct Bars {
    all: MultiProgress,
    sweep_bar: Option<ProgressBar>,
    slots: Vec<String>,
    /// The lines of text below the sweep's bar.
    rows: Vec<ProgressBar>,
}

impl Bars {
    /// `None` unless standard error is a terminal that can redraw lines.
    pub fn on_terminal() -> Option<Self> {
        let all = MultiProgress::new();
        if all.is_hidden() {
            return None;
        }
        Some(Self {
            all,
            sweep_bar: None,
            slots: Vec::new(),
            rows: Vec::new(),
        })
    }

    /// Hides the bars while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.all.suspend(print);
    }

    pub fn set_sweep(&mut self, sweep: Option<SweepView>) {
        let Some(sweep) = sweep else {
            self.slots.clear();
            if let Some(bar) = self.sweep_bar.take() {
                self.remove(&bar);
            }
            return;
        };

        let bar = self
            .sweep_bar
            .get_or_insert_with(|| self.all.insert(0, new_bar(SWEEP_TEMPLATE)));
        bar.set_length(sweep.samples);
        bar.set_position(sweep.settled);
        bar.set_message(masked(&sweep.outlook));
        self.slots = sweep.slots;
    }

    pub fn draw(&mut self, activities: &[ActivityState]) {
        let lines = activity_lines::rows(&self.slots, activities);
        self.set_row_count(lines.len());
        for (row, line) in self.rows.iter().zip(lines) {
            row.set_message(masked(&line));
        }

        // indicatif skips redraws that come in quick succession, and the next may be a second away.
        if let Some(bar) = self.sweep_bar.as_ref().or(self.rows.first()) {
            bar.force_draw();
        }
    }

    fn set_row_count(&mut self, count: usize) {
        while self.rows.len() < count {
            self.rows.push(self.all.add(new_bar(ROW_TEMPLATE)));
        }
        for row in self.rows.split_off(count) {
            self.remove(&row);
        }
    }

    fn remove(&self, bar: &ProgressBar) {
        bar.finish_and_clear();
        self.all.remove(bar);
    }
}

impl Drop for Bars {
    fn drop(&mut self) {
        self.set_sweep(None);
        self.set_row_count(0);
    }
}

fn new_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    ProgressBar::new(0).with_style(style.progress_chars("=> "))
}
