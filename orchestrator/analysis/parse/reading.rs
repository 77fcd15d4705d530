//! The figures and counts of one round, and how a printed number becomes one of them.

use serde::{Deserialize, Serialize};

use crate::foundation::metric::{Metric, Metrics};

/// A number must be below this to be read, so that it stays finite in milliseconds.
const NUMBER_LIMIT: f64 = 1e300;

/// What a benchmark reported about one round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub metrics: Metrics,
    pub successful_requests: Option<Count>,
    pub failed_requests: Option<Count>,
    pub generated_tokens: Option<Count>,
    /// How many results the output holds. The last is the one that was read.
    pub results: usize,
}

/// A number of requests or tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub value: u64,
    /// Where it was read, for an error to quote.
    pub line: String,
}

/// Where in a [`Reading`] a printed number goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Field {
    Metric(Metric),
    /// A metric in milliseconds that the tool gives in seconds.
    Seconds(Metric),
    Successful,
    Failed,
    Tokens,
}

impl Reading {
    /// Records a number that was read from `line`. `nan`, infinities and negative numbers count as
    /// missing.
    pub(super) fn set(&mut self, field: Field, value: f64, line: &str) {
        if !(0.0..NUMBER_LIMIT).contains(&value) {
            return;
        }
        match field {
            Field::Metric(metric) => {
                self.metrics.insert(metric, value);
            }
            Field::Seconds(metric) => {
                if let Some(milliseconds) = to_milliseconds(value) {
                    self.metrics.insert(metric, milliseconds);
                }
            }
            Field::Successful => self.successful_requests = Some(Count::new(value, line)),
            Field::Failed => self.failed_requests = Some(Count::new(value, line)),
            Field::Tokens => self.generated_tokens = Some(Count::new(value, line)),
        }
    }

    /// Takes from `other` the metrics and counts that this reading lacks.
    pub(super) fn fill_gaps_from(&mut self, other: Self) {
        for (metric, value) in other.metrics {
            self.metrics.entry(metric).or_insert(value);
        }
        if self.successful_requests.is_none() {
            self.successful_requests = other.successful_requests;
        }
        if self.failed_requests.is_none() {
            self.failed_requests = other.failed_requests;
        }
        if self.generated_tokens.is_none() {
            self.generated_tokens = other.generated_tokens;
        }
    }
}

impl Count {
    /// Drops the padding with which a table aligns the line.
    pub(super) fn new(value: f64, line: &str) -> Self {
        let words: Vec<_> = line.split_whitespace().collect();
        Self {
            value: value as u64,
            line: words.join(" "),
        }
    }
}

/// Moves the decimal point, which keeps the printed digits. Multiplying 0.03508 by 1000 would give
/// 35.080000000000005.
fn to_milliseconds(seconds: f64) -> Option<f64> {
    format!("{seconds}e3").parse().ok()
}
