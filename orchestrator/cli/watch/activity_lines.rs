//! Puts activities into words, as rows on a terminal or as plain reminders.

use std::time::Duration;

use bytesize::ByteSize;

use crate::foundation::activity::{ActivityState, Progress};

/// A shorter activity is not shown, since its row would only flicker.
const SHOWN_AFTER: Duration = Duration::from_secs(1);
const BAR_WIDTH: usize = 16;

/// The rows for a terminal: the slots' lines, and then a row for each activity.
///
/// A slot's line ends with the name of what its task is doing. An activity of that name continues
/// that line instead of repeating it. Two tasks can be at steps of the same name, and an activity
/// does not say whose it is, so those get rows of their own.
pub fn rows(slots: &[String], activities: &[ActivityState]) -> Vec<String> {
    let mut rows = slots.to_vec();
    for activity in activities {
        if activity.elapsed < SHOWN_AFTER {
            continue;
        }
        let status = status(activity);
        match slot_of(activity, slots, activities) {
            Some(slot) => rows[slot] = format!("{}  {status}", slots[slot]),
            None => rows.push(format!("{}  {status}", activity.name)),
        }
    }
    rows
}

/// A plain line that says that an activity is still going.
pub fn reminder(activity: &ActivityState) -> String {
    let mut line = format!("{} ({} so far)", activity.name, elapsed(activity.elapsed));
    if let Some(progress) = activity.progress {
        line += &format!(": {}", count(progress));
    }
    if !activity.detail.is_empty() {
        line += &format!(": {}", activity.detail);
    }
    line
}

/// The first slot whose line names this activity, unless another activity has the same name.
fn slot_of(activity: &ActivityState, slots: &[String], all: &[ActivityState]) -> Option<usize> {
    let namesakes = all.iter().filter(|other| other.name == activity.name);
    if namesakes.count() > 1 {
        return None;
    }
    let ending = format!(": {}", activity.name);
    slots.iter().position(|slot| slot.ends_with(&ending))
}

/// All that a row says after the activity's name.
fn status(activity: &ActivityState) -> String {
    let mut parts = vec![elapsed(activity.elapsed)];
    if let Some(progress) = activity.progress {
        parts.extend(bar(progress));
        parts.push(count(progress));
    }
    if !activity.detail.is_empty() {
        parts.push(activity.detail.clone());
    }
    parts.join("  ")
}

fn elapsed(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

fn count(progress: Progress) -> String {
    match progress {
        Progress::Bytes { done, total: None } => ByteSize(done).to_string(),
        Progress::Bytes {
            done,
            total: Some(total),
        } => format!("{} of {}", ByteSize(done), ByteSize(total)),
        Progress::Items { done, total, unit } => format!("{done} of {total} {unit}"),
    }
}

/// `None` if the total is not known.
fn bar(progress: Progress) -> Option<String> {
    let (done, total) = match progress {
        Progress::Bytes { done, total } => (done, total?),
        Progress::Items { done, total, .. } => (done, total),
    };
    if total == 0 {
        return None;
    }
    let share = done.min(total) as f64 / total as f64;
    let filled = "=".repeat((share * BAR_WIDTH as f64) as usize);
    Some(format!("[{filled:BAR_WIDTH$}]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAUNCH: &str = "parent: timed launch in block 1";

    fn activity(name: &str, seconds: u64, detail: &str) -> ActivityState {
        ActivityState {
            name: name.into(),
            elapsed: Duration::from_secs(seconds),
            detail: detail.into(),
            progress: None,
        }
    }

    fn download(done: u64, total: Option<u64>) -> ActivityState {
        ActivityState {
            progress: Some(Progress::Bytes { done, total }),
            ..activity("fetching a", 75, "")
        }
    }

    #[test]
    fn an_activity_continues_its_slots_line_or_gets_a_row_once_it_has_lasted() {
        let slots = [format!("GPU 0  tiny: {LAUNCH}"), "GPU 1  idle".into()];
        let activities = [
            activity("building b", 3700, "step 3"),
            activity(LAUNCH, 5, "loading"),
            activity("just begun", 0, ""),
        ];
        assert_eq!(
            rows(&slots, &activities),
            [
                "GPU 0  tiny: parent: timed launch in block 1  5 s  loading",
                "GPU 1  idle",
                "building b  1 h 1 min  step 3",
            ]
        );
    }

    #[test]
    fn one_tasks_output_is_never_put_on_anothers_line() {
        let slots = [format!("GPU 0  a: {LAUNCH}"), format!("GPU 1  b: {LAUNCH}")];
        let activities = [activity(LAUNCH, 9, "of b"), activity(LAUNCH, 0, "of a")];
        let rows = rows(&slots, &activities);
        assert_eq!(rows[..2], slots);
        assert_eq!(rows[2..], [format!("{LAUNCH}  9 s  of b")]);
    }

    #[test]
    fn progress_has_a_bar_only_if_its_total_is_known() {
        for (done, total, shown) in [
            (100, Some(400), "[====            ]  100 B of 400 B"),
            (500, Some(400), "[================]  500 B of 400 B"),
            (0, Some(0), "0 B of 0 B"),
            (100, None, "100 B"),
        ] {
            assert_eq!(
                rows(&[], &[download(done, total)]),
                [format!("fetching a  1 min 15 s  {shown}")]
            );
        }
    }

    #[test]
    fn a_reminder_has_the_time_the_count_and_the_detail() {
        let mut mirror = activity("mirroring r", 30, "");
        assert_eq!(reminder(&mirror), "mirroring r (30 s so far)");

        mirror.detail = "receiving".into();
        mirror.progress = Some(Progress::Items {
            done: 1,
            total: 3,
            unit: "objects",
        });
        assert_eq!(
            reminder(&mirror),
            "mirroring r (30 s so far): 1 of 3 objects: receiving"
        );
    }
}
