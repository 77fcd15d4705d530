//! The thread that looks at the activities every second, to redraw the bars and give reminders.

use std::time::{Duration, Instant};
use std::{io, thread};

use super::{activity_lines, note, open_log, screen};
use crate::foundation::activity::{self, ActivityState};

/// Ticks are seldom, since they may run on the cores that are being measured.
const TICK: Duration = Duration::from_secs(1);
const FIRST_REMINDER: Duration = Duration::from_secs(30);
const LONGEST_GAP: Duration = Duration::from_secs(300);

/// The thread ends with the process.
pub fn start() -> io::Result<()> {
    thread::Builder::new().name("ticker".into()).spawn(run)?;
    Ok(())
}

fn run() {
    let mut last_tick = Instant::now();
    loop {
        thread::sleep(TICK);
        let now = Instant::now();
        for activity in activity::under_way() {
            if is_reminder_due(activity.elapsed, now - last_tick) {
                remind(&activity);
            }
        }
        last_tick = now;
        screen::redraw();
    }
}

fn remind(activity: &ActivityState) {
    // A step this long is worth a log, even if it comes before anything is measured.
    open_log();

    let reminder = activity_lines::reminder(activity);
    if screen::has_bars() {
        tracing::info!("{reminder}");
    } else {
        note(&reminder);
    }
}

/// Whether an activity has passed the time of a reminder since the last tick.
fn is_reminder_due(elapsed: Duration, since_last_tick: Duration) -> bool {
    next_reminder(elapsed.saturating_sub(since_last_tick)) <= elapsed
}

/// The time of an activity's first reminder after `elapsed`. Each gap is twice the last, up to a
/// limit.
fn next_reminder(elapsed: Duration) -> Duration {
    let mut gap = FIRST_REMINDER;
    let mut time = FIRST_REMINDER;
    while time <= elapsed {
        gap = LONGEST_GAP.min(gap * 2);
        time += gap;
    }
    time
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which an activity gets a reminder, if it is looked at every `tick` seconds.
    fn reminders(tick: u64, until: u64) -> Vec<u64> {
        let since_last_tick = Duration::from_secs(tick);
        (0..=until)
            .step_by(tick as usize)
            .filter(|second| is_reminder_due(Duration::from_secs(*second), since_last_tick))
            .collect()
    }

    #[test]
    fn reminders_begin_at_half_a_minute_and_grow_five_minutes_apart() {
        assert_eq!(reminders(1, 1400), [30, 90, 210, 450, 750, 1050, 1350]);
    }

    #[test]
    fn a_late_tick_gives_one_reminder_for_all_that_it_missed() {
        assert_eq!(reminders(250, 500), [250, 500]);
    }
}
