//! What the runner's clock saw of a script's iterations. It is stored as the round's answer.

use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::Reading;
use crate::foundation::metric::Metric;

/// The iterations at the start of a launch that are checked but not timed.
pub const WARM_UPS: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct Timings {
    /// The warm-ups first.
    pub iterations: Vec<Iteration>,
}

#[derive(Serialize, Deserialize)]
pub struct Iteration {
    /// With it, a reviewer can make the same inputs again.
    pub seed: u32,
    pub seconds: f64,
    pub answer_sha256: String,
}

impl Timings {
    pub fn reading(&self) -> Reading {
        let timed = self.iterations.iter().skip(WARM_UPS);
        let milliseconds: Vec<_> = timed.map(|iteration| 1000.0 * iteration.seconds).collect();
        let mean = milliseconds.iter().mean();
        let mut ordered = Data::new(milliseconds);
        let metrics = [
            (Metric::LatencyAvgMs, mean),
            (Metric::LatencyP50Ms, ordered.median()),
            (Metric::LatencyP99Ms, ordered.percentile(99)),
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

    #[test]
    fn warm_ups_are_left_out_of_the_figures() {
        let iteration = |seconds| Iteration {
            seed: 0,
            seconds,
            answer_sha256: String::new(),
        };
        let timings = Timings {
            iterations: [9.0, 9.0, 0.5, 0.125, 0.25, 1.125].map(iteration).into(),
        };
        assert_eq!(
            Vec::from_iter(timings.reading().metrics.into_values()),
            [500.0, 375.0, 1125.0]
        );
    }
}
