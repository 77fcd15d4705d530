//! The long steps that are under way: mirrors, downloads, builds and launches.
//!
//! The code that does such a step holds an [`Activity`] and keeps it up to date. It prints nothing.
//! The command line asks for [`under_way`] every second, and decides how to show the answer.

mod output;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

pub use self::output::LiveOutput;
use crate::foundation::text::one_line;

const NAME_WIDTH: usize = 200;
const DETAIL_WIDTH: usize = 200;

/// Oldest first.
static ACTIVITIES: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// A long step. It ends when its last clone is dropped.
#[derive(Clone)]
pub struct Activity(Arc<Shared>);

struct Shared {
    name: String,
    began: Instant,
    detail: Mutex<String>,
    progress: Mutex<Option<Progress>>,
}

/// How much of a step is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Bytes {
        done: u64,
        total: Option<u64>,
    },
    /// `unit` is a plural, such as "objects".
    Items {
        done: u64,
        total: u64,
        unit: &'static str,
    },
}

/// An activity at one moment.
#[derive(Clone, Debug)]
pub struct ActivityState {
    pub name: String,
    pub elapsed: Duration,
    /// What it is doing, or the last line that it printed. It may be empty.
    pub detail: String,
    pub progress: Option<Progress>,
}

impl Activity {
    /// `name` reads like "mirroring https://github.com/vllm-project/vllm".
    pub fn begin(name: &str) -> Self {
        let shared = Arc::new(Shared {
            name: one_line(name, NAME_WIDTH),
            began: Instant::now(),
            detail: Mutex::default(),
            progress: Mutex::default(),
        });
        tracing::debug!("{}: began", shared.name);

        let mut activities = lock(&ACTIVITIES);
        activities.retain(|activity| activity.strong_count() > 0);
        activities.push(Arc::downgrade(&shared));
        Self(shared)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn set_detail(&self, detail: &str) {
        *lock(&self.0.detail) = one_line(detail, DETAIL_WIDTH);
    }

    pub fn set_progress(&self, progress: Progress) {
        *lock(&self.0.progress) = Some(progress);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let seconds = self.began.elapsed().as_secs_f64();
        tracing::debug!("{}: ended after {seconds:.1} s", self.name);
    }
}

/// The activities of this process that have not ended, oldest first.
pub fn under_way() -> Vec<ActivityState> {
    let activities = lock(&ACTIVITIES).clone();
    let mut states = Vec::new();
    for activity in activities.iter().filter_map(Weak::upgrade) {
        states.push(ActivityState {
            name: activity.name.clone(),
            elapsed: activity.began.elapsed(),
            detail: lock(&activity.detail).clone(),
            progress: *lock(&activity.progress),
        });
    }
    states
}

/// A panic on another thread is no reason to stop showing progress.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state_of(name: &str) -> Option<ActivityState> {
        under_way().into_iter().find(|state| state.name == name)
    }

    #[test]
    fn an_activity_is_under_way_until_its_last_clone_is_dropped() {
        let activity = Activity::begin("counting sheep");
        let progress = Progress::Items {
            done: 1,
            total: 3,
            unit: "sheep",
        };
        let clone = activity.clone();
        clone.set_progress(progress);
        clone.set_detail("the black one");
        drop(activity);

        let state = state_of("counting sheep").unwrap();
        assert_eq!(state.progress, Some(progress));
        assert_eq!(state.detail, "the black one");

        drop(clone);
        assert!(state_of("counting sheep").is_none());
    }
}
