//! Standard error, which messages and bars share.
//!
//! Nothing here may emit a tracing event while it holds the lock: with `--verbose`, that event
//! would come back here to be printed.

use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use super::bars::{Bars, SweepView};
use crate::foundation::activity;

static SCREEN: LazyLock<Mutex<Screen>> = LazyLock::new(|| {
    let screen = match Bars::on_terminal() {
        Some(bars) => Screen::WithBars(Box::new(bars)),
        None => Screen::Plain,
    };
    Mutex::new(screen)
});

enum Screen {
    WithBars(Box<Bars>),
    Plain,
    /// The command has ended. Threads that it left behind must not print after its error.
    Closed,
}

/// Prints a message above the bars.
pub fn print(message: &str) {
    match &*lock() {
        Screen::WithBars(bars) => bars.suspend(|| write_line(message)),
        Screen::Plain => write_line(message),
        Screen::Closed => {}
    }
}

/// Whether progress is drawn as bars, rather than printed as plain lines.
pub fn has_bars() -> bool {
    matches!(*lock(), Screen::WithBars(_))
}

pub fn show_sweep(sweep: SweepView) {
    redraw_after(|bars| bars.set_sweep(Some(sweep)));
}

pub fn hide_sweep() {
    redraw_after(|bars| bars.set_sweep(None));
}

/// Brings the bars up to date with the activities.
pub fn redraw() {
    redraw_after(|_| {});
}

/// Takes the bars away for the rest of the command, to make way for its results.
pub fn remove_bars() {
    let mut screen = lock();
    if matches!(*screen, Screen::WithBars(_)) {
        *screen = Screen::Plain;
    }
}

/// Takes the bars away, and prints the last message that this process will print.
pub fn close(last_message: Option<&str>) {
    let mut screen = lock();
    *screen = Screen::Closed;
    if let Some(message) = last_message {
        write_line(message);
    }
}

fn redraw_after(change: impl FnOnce(&mut Bars)) {
    // This comes before the lock, because an activity that ends meanwhile logs its end from here.
    let activities = activity::under_way();
    if let Screen::WithBars(bars) = &mut *lock() {
        change(bars);
        bars.draw(&activities);
    }
}

/// Writes in one piece, and does not panic if the reader has gone.
fn write_line(message: &str) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

fn lock() -> MutexGuard<'static, Screen> {
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}
