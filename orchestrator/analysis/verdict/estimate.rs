//! Paired differences between arms, with the launch as the unit.

use std::cell::RefCell;
use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::evidence::{Round, Sitting};
use crate::trees::git::TreeId;

/// No launch is taken to repeat better than this: 0.2%, or 2 ms. The tools round their figures to about as much, and a
/// few launches can agree exactly by chance.
const NOISE_FLOOR: f64 = 0.002;
/// A pair of arms whose own variance is this many times the pooled one is judged by its own. That keeps an erratic
/// patch, or one disturbed launch of the parent, from borrowing the steadiness of the others.
const ERRATIC: f64 = 4.0;
const FITTING_PASSES: usize = 50;

/// One figure for each launch of a sitting, modelled as arm + block + noise. The block term takes up the drift.
pub struct Series<'s> {
    values: BTreeMap<&'s TreeId, BTreeMap<u32, f64>>,
    variance: f64,
    degrees_of_freedom: usize,
}

/// The mean of one arm's figure less another's, over the blocks that they share.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub mean: f64,
    pub blocks: usize,
    /// Infinite while the sitting has too few launches to show its noise.
    pub standard_error: f64,
    degrees_of_freedom: usize,
}

impl<'s> Series<'s> {
    /// Launches for which `figure` gives nothing finite are left out.
    pub fn new(
        sitting: &'s Sitting,
        workload: usize,
        figure: impl Fn(&Round) -> Option<f64>,
    ) -> Self {
        let figure =
            |rounds: &[Round]| figure(rounds.get(workload)?).filter(|value| value.is_finite());
        let mut values = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (arm, evidence) in &sitting.arms {
            for (block, value) in evidence
                .timed
                .iter()
                .filter_map(|(block, rounds)| Some((*block, figure(rounds)?)))
            {
                values.entry(arm).or_default().insert(block, value);
            }
        }
        let (variance, degrees_of_freedom) = residual_variance(&values);
        Self {
            values,
            variance: variance.max(NOISE_FLOOR.powi(2)),
            degrees_of_freedom,
        }
    }

    /// The standard deviation of one launch, once it can be told.
    pub fn noise(&self) -> Option<f64> {
        (self.degrees_of_freedom > 0).then(|| self.variance.sqrt())
    }

    pub fn mean(&self, arm: &TreeId) -> Option<f64> {
        Some(self.values.get(arm)?.values().mean())
    }

    pub fn difference(&self, arm: &TreeId, reference: &TreeId) -> Option<Difference> {
        let (ours, theirs) = (self.values.get(arm)?, self.values.get(reference)?);
        let pairs: Vec<_> = ours
            .iter()
            .filter_map(|(block, value)| Some(value - theirs.get(block)?))
            .collect();
        let own = (&pairs).variance() / 2.0;
        let variance = if own > ERRATIC * self.variance {
            own
        } else {
            self.variance
        };
        let standard_error = match self.degrees_of_freedom {
            _ if arm == reference => 0.0,
            0 => f64::INFINITY,
            _ => (2.0 * variance / pairs.len() as f64).sqrt(),
        };
        (!pairs.is_empty()).then(|| Difference {
            mean: (&pairs).mean(),
            blocks: pairs.len(),
            standard_error,
            degrees_of_freedom: self.degrees_of_freedom,
        })
    }
}

impl Difference {
    /// The true difference lies below this with probability `alpha`.
    pub fn low(&self, alpha: f64) -> f64 {
        self.mean - self.margin(alpha)
    }

    pub fn high(&self, alpha: f64) -> f64 {
        self.mean + self.margin(alpha)
    }

    fn margin(&self, alpha: f64) -> f64 {
        // A quantile takes a numerical search, and a report asks for the same few again and again.
        thread_local!(static QUANTILES: RefCell<BTreeMap<(usize, u64), f64>> = RefCell::default());
        let search = || {
            StudentsT::new(0.0, 1.0, self.degrees_of_freedom as f64)
                .map_or(1.0, |t| t.inverse_cdf(1.0 - alpha))
        };
        QUANTILES.with_borrow_mut(|known| {
            *known
                .entry((self.degrees_of_freedom, alpha.to_bits()))
                .or_insert_with(search)
        }) * self.standard_error
    }
}

/// Fits arm and block by least squares, which for a table with gaps means taking out each one's means in turn.
fn residual_variance(values: &BTreeMap<&TreeId, BTreeMap<u32, f64>>) -> (f64, usize) {
    let mut residuals: Vec<f64> = Vec::new();
    let mut by_arm: Vec<Vec<usize>> = Vec::new();
    let mut by_block = BTreeMap::<u32, Vec<usize>>::new();
    for launches in values.values() {
        by_arm.push((residuals.len()..residuals.len() + launches.len()).collect());
        for (block, value) in launches {
            by_block.entry(*block).or_default().push(residuals.len());
            residuals.push(*value);
        }
    }
    for _ in 0..FITTING_PASSES {
        for group in by_arm.iter().chain(by_block.values()) {
            let mean = group.iter().map(|at| residuals[*at]).sum::<f64>() / group.len() as f64;
            group.iter().for_each(|at| residuals[*at] -= mean);
        }
    }
    let degrees_of_freedom = (residuals.len() + 1).saturating_sub(by_arm.len() + by_block.len());
    (
        residuals
            .iter()
            .map(|residual| residual.powi(2))
            .sum::<f64>()
            / degrees_of_freedom.max(1) as f64,
        degrees_of_freedom,
    )
}
