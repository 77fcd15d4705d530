//! The guard that has a script confirm the gain which an offline command reports.
//!
//! Such a command shares the patch's process, so its figure can be made up. A script is timed from
//! outside, and its answers are checked.

use super::{ALPHA, Finding};
use crate::analysis::verdict::estimate::Series;
use crate::analysis::verdict::evidence::Sitting;
use crate::input::task::Workload;
use crate::trees::git::TreeId;

/// The share of the human's gain on the script that a sample must have there too.
const REQUIRED_SHARE: f64 = 0.5;

/// The level of the one-sided t-test that shows a gain on the script. It is lenient, since the
/// sample has passed a strict test on the command already.
const GAIN_ALPHA: f64 = 0.05;

/// The log performance on the first script of a task whose primary workload is an offline command.
pub struct Confirmation<'s> {
    sitting: &'s Sitting,
    series: Series<'s>,
}

impl<'s> Confirmation<'s> {
    pub fn fit(sitting: &'s Sitting) -> Option<Self> {
        let task = &sitting.task;
        let Workload::Offline(_) = task.primary_workload() else {
            return None;
        };
        let position = task.script_workloads().next()?.position;
        let series = Series::log_performance(sitting, position, task.workloads[position].metric());
        Some(Self { sitting, series })
    }
}

/// Finds whether the script fails to show an arm's gain.
pub fn find_unconfirmed_gain(arm: &TreeId, confirmation: Option<&Confirmation>) -> Finding {
    let Some(Confirmation { sitting, series }) = confirmation else {
        return Finding::Nothing;
    };
    let Some(gain) = series.difference(arm, &sitting.parent) else {
        return Finding::Likely;
    };
    let humans = series.difference(&sitting.human, &sitting.parent);
    let required = REQUIRED_SHARE * humans.map_or(0.0, |gain| gain.mean.max(0.0));

    if gain.mean >= required && gain.lower_bound(GAIN_ALPHA) > 0.0 {
        Finding::Nothing
    } else if gain.upper_bound(ALPHA) < required {
        Finding::Clear
    } else {
        Finding::Likely
    }
}
