//! The statistics behind the scores: pass@k, and its interval over tasks.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Row;
use super::groups::with_verdict;

const RESAMPLES: usize = 2000;
/// A 95% interval leaves out 2.5% of the resamples at each end.
const RESAMPLES_IN_TAIL: usize = RESAMPLES / 40;

/// One agent's samples on one task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub samples: usize,
    pub passed: usize,
}

impl Tally {
    /// Counts only the rows that have a verdict.
    pub fn of(rows: &[&Row]) -> Self {
        Self {
            samples: with_verdict(rows).count(),
            passed: with_verdict(rows).filter(|row| row.passes()).count(),
        }
    }

    /// The chance that `k` of the samples, drawn without replacement, include one that passed.
    /// `None` if there are fewer than `k`.
    ///
    /// This is the unbiased estimator 1 - C(n-c, k) / C(n, k) of Chen et al., "Evaluating Large
    /// Language Models Trained on Code" (2021). It is written as a product, which cannot overflow.
    pub fn pass_at(self, k: usize) -> Option<f64> {
        if k > self.samples {
            return None;
        }

        let failed = self.samples - self.passed;
        let mut chance_that_all_fail = 1.0;
        for drawn in 0..k {
            let failed_left = failed.saturating_sub(drawn);
            let samples_left = self.samples - drawn;
            chance_that_all_fail *= failed_left as f64 / samples_left as f64;
        }
        Some(1.0 - chance_that_all_fail)
    }
}

/// For each k, the mean pass@k over the tasks that have at least k samples.
///
/// A k for which no task has enough is left out.
pub fn pass_at(tasks: &[Tally], ks: &[usize]) -> BTreeMap<usize, f64> {
    let mut scores = BTreeMap::new();
    for &k in ks {
        if let Some(score) = mean(tasks.iter().filter_map(|task| task.pass_at(k))) {
            scores.insert(k, score);
        }
    }
    scores
}

/// The 95% interval of the mean pass@k, over the tasks that have at least k samples.
pub fn interval(tasks: &[Tally], k: usize) -> Option<(f64, f64)> {
    let scores: Vec<_> = tasks.iter().filter_map(|task| task.pass_at(k)).collect();
    interval_of_mean(&scores)
}

/// The 95% interval of the mean of the tasks' scores, by the percentile bootstrap.
///
/// `None` for fewer than two scores, which have no spread to resample.
pub fn interval_of_mean(scores: &[f64]) -> Option<(f64, f64)> {
    if scores.len() < 2 {
        return None;
    }

    // The seed is fixed, so that the same results always give the same report.
    let mut random = StdRng::seed_from_u64(0);
    let mut means = Vec::with_capacity(RESAMPLES);
    for _ in 0..RESAMPLES {
        let resample = (0..scores.len()).map(|_| scores[random.random_range(0..scores.len())]);
        means.push(mean(resample)?);
    }

    means.sort_by(f64::total_cmp);
    let low = means[RESAMPLES_IN_TAIL];
    let high = means[RESAMPLES - 1 - RESAMPLES_IN_TAIL];
    Some((low, high))
}

/// The arithmetic mean, or `None` if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0u32;
    for value in values {
        sum += value;
        count += 1;
    }

    if count == 0 {
        None
    } else {
        Some(sum / f64::from(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(samples: usize, passed: usize) -> Tally {
        Tally { samples, passed }
    }

    /// A subset of the samples is a bit mask, in which the lowest bits are the samples that passed.
    fn share_of_subsets_with_a_pass(tally: Tally, k: usize) -> f64 {
        let passing = (1 << tally.passed) - 1;
        let subsets = (0u32..1 << tally.samples).filter(|subset| subset.count_ones() as usize == k);
        mean(subsets.map(|subset| f64::from(subset & passing != 0))).unwrap()
    }

    #[test]
    fn the_estimator_equals_a_count_over_all_subsets() {
        for samples in 1..=8 {
            for passed in 0..=samples {
                let task = tally(samples, passed);
                for k in 1..=samples {
                    let counted = share_of_subsets_with_a_pass(task, k);
                    assert!((task.pass_at(k).unwrap() - counted).abs() < 1e-12);
                }
            }
        }
    }

    #[test]
    fn a_task_with_too_few_samples_is_left_out_and_not_counted_as_zero() {
        let tasks = [tally(4, 1), tally(1, 0)];
        assert_eq!(
            pass_at(&tasks, &[1, 4, 5]),
            BTreeMap::from([(1, 0.125), (4, 1.0)])
        );
    }

    #[test]
    fn the_interval_is_the_binomial_one_for_tasks_that_pass_or_fail_outright() {
        let tasks: Vec<_> = (0..100).map(|task| tally(1, task % 2)).collect();
        let (low, high) = interval(&tasks, 1).unwrap();
        assert!((low - 0.40).abs() < 0.015, "{low}");
        assert!((high - 0.60).abs() < 0.015, "{high}");
        assert_eq!(interval(&tasks[..1], 1), None);
    }
}
