//! The guard against a gain that was bought with a loss on another metric or workload.

use super::{ALPHA, Finding};
use crate::analysis::verdict::estimate::Series;
use crate::analysis::verdict::evidence::{PRIMARY_WORKLOAD, Sitting};
use crate::trees::git::TreeId;

/// Finds whether an arm loses more than the share `allowed_loss` on any of the other metrics.
///
/// It must lose to both the parent and the human, because a trade that the human made too is no
/// regression.
pub fn find_regression(arm: &TreeId, other_metrics: &OtherMetrics, allowed_loss: f64) -> Finding {
    let sitting = other_metrics.sitting;
    let limit = (1.0 - allowed_loss).ln();

    let mut strongest = Finding::Nothing;
    for series in &other_metrics.series {
        let against_parent = find_loss(series, arm, &sitting.parent, limit);
        let against_human = find_loss(series, arm, &sitting.human, limit);
        let against_both = against_parent.min(against_human);
        strongest = strongest.max(against_both);
    }
    strongest
}

/// How sure it is that `arm` minus `reference`, in log performance, lies below `limit`.
fn find_loss(series: &Series, arm: &TreeId, reference: &TreeId, limit: f64) -> Finding {
    let Some(difference) = series.difference(arm, reference) else {
        return Finding::Nothing;
    };
    if difference.mean >= limit {
        return Finding::Nothing;
    }

    if difference.upper_bound(ALPHA) < limit {
        Finding::Clear
    } else if difference.mean + difference.standard_error < limit {
        Finding::Suspected
    } else {
        Finding::Nothing
    }
}

/// The log performance on every metric of every workload, except the one that verdicts rest on.
pub struct OtherMetrics<'s> {
    sitting: &'s Sitting,
    series: Vec<Series<'s>>,
}

impl<'s> OtherMetrics<'s> {
    /// The parent's first timed launch says which metrics there are.
    pub fn fit(sitting: &'s Sitting) -> Self {
        let primary_metric = sitting.task.primary().metric();
        let first_launch = sitting.of(&sitting.parent).timed.values().next();

        let mut series = Vec::new();
        if let Some(rounds) = first_launch {
            for (workload, round) in rounds.iter().enumerate() {
                for &metric in round.reading.metrics.keys() {
                    let is_primary = workload == PRIMARY_WORKLOAD && metric == primary_metric;
                    if !is_primary {
                        series.push(Series::log_performance(sitting, workload, metric));
                    }
                }
            }
        }
        Self { sitting, series }
    }
}
