//! The times of a script's iterations, by the runner's clock, and the figures that they give.

use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::Reading;
use crate::foundation::metric::Metric;

/// The iterations at the start of a launch that are checked but not timed.
pub const WARM_UPS: usize = 2;

/// The iterations of one launch. This is stored as the round's answer.
#[derive(Default, Serialize, Deserialize)]
pub struct Timings {
    /// The warm-ups first.
    pub iterations: Vec<Iteration>,
}

/// One call of a script's `run`.
#[derive(Serialize, Deserialize)]
pub struct Iteration {
    /// With it, a reviewer can make the same inputs again.
    pub seed: u32,
    pub seconds: f64,
    pub answer_sha256: String,
}

impl Timings {
    /// The mean, median and 99th percentile of the iterations after the warm-ups.
    pub fn reading(&self) -> Reading {
        let timed = self.iterations.iter().skip(WARM_UPS);
        let milliseconds: Vec<_> = timed.map(|iteration| 1000.0 * iteration.seconds).collect();
        let mean = milliseconds.iter().mean();
        let mut data = Data::new(milliseconds);
        let metrics = [
            (Metric::LatencyAvgMs, mean),
            (Metric::LatencyP50Ms, data.median()),
            (Metric::LatencyP99Ms, data.percentile(99)),
        ];
        Reading {
            metrics: metrics.into(),
            results: 1,
            ..Reading::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn iteration(seconds: f64) -> Iteration {
        Iteration {
            seed: 0,
            seconds,
            answer_sha256: String::new(),
        }
    }

    #[test]
    fn warm_ups_are_left_out_of_the_figures() {
        let timings = Timings {
            iterations: [9.0, 9.0, 0.5, 0.125, 0.25, 1.125].map(iteration).into(),
        };
        assert_eq!(
            Vec::from_iter(timings.reading().metrics.into_values()),
            [500.0, 375.0, 1125.0]
        );
    }
}
