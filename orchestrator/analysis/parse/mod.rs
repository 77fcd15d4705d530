//! Reads a benchmark's output and decides whether the work was done. Pure functions.

mod diagnose;
mod expect;
mod formats;
mod json;
mod lines;
mod progress_bar;
mod requests;
mod scan;
#[cfg(test)]
mod tests;
mod timings;
mod workload;

use serde::{Deserialize, Serialize};

pub use self::diagnose::{diagnose, last_words};
pub use self::expect::Expected;
pub use self::lines::Lines;
pub use self::requests::{Limits, Requests};
pub(crate) use self::timings::{Iteration, Timings, WARM_UPS};
use crate::foundation::metric::{Kind, Metric, Metrics};
use crate::foundation::outcome::{Cause, Failure};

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub value: u64,
    /// Where it was read, for an error to quote.
    pub line: String,
}

/// A reading, and what is wrong with it, if anything. The metrics of a failed round are dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub reading: Reading,
    pub failure: Option<Failure>,
}

pub fn parse(kind: Kind, output: &[u8], expected: &Expected) -> Parsed {
    let lines = Lines::new(output);
    let scanned = scan::scan(kind, &lines);
    let mut reading = scanned.reading;
    if let Some(saved) = json::read(kind, lines.text()) {
        reading.fill_from(saved);
    }
    if kind == Kind::PrefixCaching && !reading.metrics.is_empty() {
        reading.metrics.extend(progress_bar::rates(&lines));
    }

    let failure = match expected
        .shortfall(&reading)
        .or_else(|| missing_metric(kind, &reading, expected, &lines))
    {
        Some(failure) if failure.cause == Cause::NoMetrics => diagnose(&lines).or(Some(failure)),
        // What killed the engine explains lost requests, and the client's own tracebacks do not.
        Some(failure) => diagnose::engine_death(&lines, usize::MAX).or(Some(failure)),
        None => diagnose::engine_death(&lines, scanned.last_line),
    };
    if failure.is_some() {
        reading.metrics.clear();
    }
    Parsed { reading, failure }
}

fn missing_metric(
    kind: Kind,
    reading: &Reading,
    expected: &Expected,
    lines: &Lines,
) -> Option<Failure> {
    // Time passes even when nothing works, so only prefix caching, which prints nothing else, can rest on it.
    let shows_work = |metric: Metric| metric != Metric::ElapsedTimeS || kind == Kind::PrefixCaching;
    let problem = match expected
        .metric
        .map(|metric| (metric, reading.metrics.get(&metric)))
    {
        _ if reading.metrics.is_empty() => {
            format!("the output holds no {kind} result{}", last_words(lines))
        }
        Some((metric, None)) => {
            let found: Vec<_> = reading.metrics.keys().map(Metric::to_string).collect();
            format!("the result has no {metric}, only {}", found.join(", "))
        }
        Some((metric, Some(0.0))) => format!("the result gives {metric} as 0"),
        None if !reading
            .metrics
            .iter()
            .any(|(metric, value)| shows_work(*metric) && *value > 0.0) =>
        {
            format!("the {kind} result has no figure above 0")
        }
        _ => return None,
    };
    Some(Failure::new(Cause::NoMetrics, problem))
}

/// Where a printed number goes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Metric(Metric),
    /// A metric in milliseconds that the tool gives in seconds.
    Seconds(Metric),
    Successful,
    Failed,
    Tokens,
}

impl Reading {
    /// `nan`, infinities and negative numbers count as missing.
    fn set(&mut self, field: Field, value: f64, line: &str) {
        if !(0.0..1e300).contains(&value) {
            return;
        }
        let count = || {
            Some(Count {
                value: value as u64,
                line: line.split_whitespace().collect::<Vec<_>>().join(" "),
            })
        };
        match field {
            Field::Metric(metric) => drop(self.metrics.insert(metric, value)),
            // Moving the decimal point keeps the printed digits, where multiplying gives 35.080000000000005.
            Field::Seconds(metric) => self
                .metrics
                .extend(format!("{value}e3").parse().map(|ms: f64| (metric, ms))),
            Field::Successful => self.successful_requests = count(),
            Field::Failed => self.failed_requests = count(),
            Field::Tokens => self.generated_tokens = count(),
        }
    }

    fn fill_from(&mut self, mut other: Self) {
        other.metrics.append(&mut self.metrics);
        self.metrics = other.metrics;
        self.successful_requests = self
            .successful_requests
            .take()
            .or(other.successful_requests);
        self.failed_requests = self.failed_requests.take().or(other.failed_requests);
        self.generated_tokens = self.generated_tokens.take().or(other.generated_tokens);
    }
}
