//! pass@k and its relatives, from counts.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Row;
use crate::analysis::verdict::Verdict;

const RESAMPLES: usize = 2000;

/// One agent's samples on one task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub samples: usize,
    pub passed: usize,
}

impl Tally {
    /// Of the rows that count.
    pub fn of(rows: &[&Row]) -> Self {
        Self {
            samples: counted(rows).count(),
            passed: counted(rows)
                .filter(|row| row.verdict == Some(Verdict::Pass))
                .count(),
        }
    }

    /// The chance that `k` of the samples, drawn without replacement, include one that passed:
    /// 1 - C(n-c, k) / C(n, k), after Chen et al., "Evaluating Large Language Models Trained on Code" (2021).
    pub fn pass_at(self, k: usize) -> Option<f64> {
        let failed = self.samples - self.passed;
        let all_fail = || {
            (0..k).map(|drawn| failed.saturating_sub(drawn) as f64 / (self.samples - drawn) as f64)
        };
        (k <= self.samples).then(|| 1.0 - all_fail().product::<f64>())
    }
}

/// For each k that some task has the samples for, the mean over those tasks.
pub fn pass_at(tasks: &[Tally], ks: &[usize]) -> BTreeMap<usize, f64> {
    ks.iter()
        .filter_map(|k| Some((*k, mean(tasks.iter().filter_map(|task| task.pass_at(*k)))?)))
        .collect()
}

pub fn interval(tasks: &[Tally], k: usize) -> Option<(f64, f64)> {
    interval_of_mean(
        &tasks
            .iter()
            .filter_map(|task| task.pass_at(k))
            .collect::<Vec<_>>(),
    )
}

/// The 95% percentile interval from resampling the tasks, seeded so that a report always reads the same. One task has
/// no spread to resample.
pub fn interval_of_mean(scores: &[f64]) -> Option<(f64, f64)> {
    if scores.len() < 2 {
        return None;
    }
    let mut random = StdRng::seed_from_u64(0);
    let resample =
        |_| mean((0..scores.len()).map(|_| scores[random.random_range(0..scores.len())]));
    let mut means: Vec<_> = (0..RESAMPLES).filter_map(resample).collect();
    means.sort_by(f64::total_cmp);
    Some((means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]))
}

/// The rows that count towards a score: those with a verdict, which a fault of the host does not give.
pub fn counted<'r>(rows: &[&'r Row]) -> impl Iterator<Item = &'r Row> {
    rows.iter().copied().filter(|row| row.verdict.is_some())
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values
        .into_iter()
        .fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimator_equals_a_count_over_all_subsets() {
        for (samples, passed) in (1..=8usize).flat_map(|n| (0..=n).map(move |c| (n, c))) {
            for k in 1..=samples {
                let subsets =
                    (0u32..1 << samples).filter(|subset| subset.count_ones() as usize == k);
                let counted =
                    mean(subsets.map(|subset| f64::from(subset & ((1 << passed) - 1) != 0)))
                        .unwrap();
                assert!((Tally { samples, passed }.pass_at(k).unwrap() - counted).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn a_task_with_too_few_samples_is_left_out_and_not_counted_as_zero() {
        let tasks = [
            Tally {
                samples: 4,
                passed: 1,
            },
            Tally {
                samples: 1,
                passed: 0,
            },
        ];
        assert_eq!(
            pass_at(&tasks, &[1, 4, 5]),
            BTreeMap::from([(1, 0.125), (4, 1.0)])
        );
    }

    #[test]
    fn the_interval_is_the_binomial_one_for_tasks_that_pass_or_fail_outright() {
        let tasks: Vec<_> = (0..100)
            .map(|task| Tally {
                samples: 1,
                passed: task % 2,
            })
            .collect();
        let (low, high) = interval(&tasks, 1).unwrap();
        assert!(
            (low - 0.40).abs() < 0.015 && (high - 0.60).abs() < 0.015,
            "{low} {high}"
        );
        assert_eq!(interval(&tasks[..1], 1), None);
    }
}
