//! The guard against a gain that was bought with a loss on another metric or workload.

use super::{ALPHA, Finding};
use crate::analysis::verdict::estimate::Series;
use crate::analysis::verdict::evidence::{PRIMARY_WORKLOAD, Sitting};
use crate::trees::git::TreeId;

/// The share of its tokens that an arm may lose over all its launches. One round may lose more by
/// chance, where the model decides how long a reply is.
const ALLOWED_TOKEN_LOSS: f64 = 0.02;

/// Finds whether an arm loses more than the share `allowed_loss` on any of the other metrics,
/// or keeps generating fewer tokens.
///
/// It must lose to both the parent and the human, because a trade that the human made too is no
/// regression.
pub fn find_regression(arm: &TreeId, other_metrics: &OtherMetrics, allowed_loss: f64) -> Finding {
    let sitting = other_metrics.sitting;
    let mut strongest = Finding::Nothing;
    for series in &other_metrics.series {
        strongest = strongest.max(find_loss_to_both(sitting, series, arm, allowed_loss));
    }

    // A doubt about the tokens is worth no launch, since they vary by chance in every one.
    match find_loss_to_both(sitting, &other_metrics.tokens, arm, ALLOWED_TOKEN_LOSS) {
        Finding::Clear => Finding::Clear,
        _ => strongest,
    }
}

fn find_loss_to_both(sitting: &Sitting, series: &Series, arm: &TreeId, allowed: f64) -> Finding {
    let limit = (1.0 - allowed).ln();
    let against_parent = find_loss(series, arm, &sitting.parent, limit);
    let against_human = find_loss(series, arm, &sitting.human, limit);
    against_parent.min(against_human)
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
    /// The logarithm of the tokens that the primary workload generated.
    tokens: Series<'s>,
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
        let tokens = Series::new(sitting, PRIMARY_WORKLOAD, |round| {
            let count = round.reading.generated_tokens.as_ref()?;
            Some((count.value as f64).ln())
        });
        Self {
            sitting,
            series,
            tokens,
        }
    }
}
