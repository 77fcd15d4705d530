//! Reads a benchmark's output and decides whether the work was done, with pure functions.
//!
//! [`parse`] cleans the output into [`Lines`], and takes a [`Reading`] from its text (`scan`, by
//! the patterns in `formats`) and from its JSON (`json`). It checks the reading against the work
//! that was asked for (`expect`). If that fails, `diagnose` finds the line that says why.

mod diagnose;
mod expect;
mod formats;
mod json;
mod lines;
mod progress_bar;
mod reading;
mod recount;
mod requests;
mod scan;
#[cfg(test)]
mod tests;
mod timings;
mod workload;

use self::diagnose::engine_death;
pub use self::diagnose::{diagnose, last_words};
pub use self::expect::Expected;
pub use self::lines::Lines;
pub use self::reading::{Count, Reading};
pub(crate) use self::recount::recounted_tokens;
pub use self::requests::{Limits, Requests};
use self::scan::Labels;
pub(crate) use self::timings::{Iteration, Timings, WARM_UPS};
use crate::foundation::metric::{Kind, Metric, Metrics};
use crate::foundation::outcome::{Cause, Failure};

/// A reading, and what is wrong with it, if anything. The metrics of a failed round are dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub reading: Reading,
    pub failure: Option<Failure>,
}

/// Reads the last result in one round's output.
pub fn parse(kind: Kind, output: &[u8], expected: &Expected) -> Parsed {
    let lines = Lines::new(output);

    let mut reading = scan::scan(kind, &lines, Labels::StartLines);
    if let Some(from_json) = json::read(kind, lines.text()) {
        reading.fill_gaps_from(from_json);
    }
    if !has_metric(&reading, expected) {
        let second_try = scan::scan(kind, &lines, Labels::MayFollowText);
        if has_metric(&second_try, expected) {
            reading = second_try;
        }
    }
    if kind == Kind::PrefixCaching && !reading.metrics.is_empty() {
        reading.metrics.extend(progress_bar::rates(&lines));
    }

    let shortfall = expected
        .shortfall(&reading)
        .or_else(|| recount::lack_of_text(&lines));
    let failure = if let Some(shortfall) = shortfall {
        // What killed the engine explains lost requests. The client's own tracebacks do not.
        engine_death(&lines).or(Some(shortfall))
    } else if let Some(problem) = metric_problem(kind, &reading.metrics, expected, &lines) {
        diagnose(&lines).or(Some(Failure::new(Cause::NoMetrics, problem)))
    } else {
        // The work was done, so any error in the log is one that was handled.
        None
    };

    if failure.is_some() {
        reading.metrics.clear();
    }
    Parsed { reading, failure }
}

fn has_metric(reading: &Reading, expected: &Expected) -> bool {
    match expected.metric {
        Some(metric) => reading.metrics.contains_key(&metric),
        None => !reading.metrics.is_empty(),
    }
}

/// Says why a result's metrics cannot be used, if they cannot.
fn metric_problem(
    kind: Kind,
    metrics: &Metrics,
    expected: &Expected,
    lines: &Lines,
) -> Option<String> {
    if metrics.is_empty() {
        let ending = last_words(lines);
        return Some(format!("the output holds no {kind} result{ending}"));
    }

    let Some(metric) = expected.metric else {
        if shows_work(kind, metrics) {
            return None;
        }
        return Some(format!("the {kind} result has no figure above 0"));
    };

    match metrics.get(&metric) {
        None => {
            let names: Vec<_> = metrics.keys().map(Metric::to_string).collect();
            let names = names.join(", ");
            Some(format!("the result has no {metric}, only {names}"))
        }
        Some(0.0) => Some(format!("the result gives {metric} as 0")),
        Some(_) => None,
    }
}

/// Whether some figure is above 0.
///
/// Time passes even when nothing works, so the elapsed time counts only for prefix caching, which
/// prints nothing else.
fn shows_work(kind: Kind, metrics: &Metrics) -> bool {
    metrics.iter().any(|(metric, value)| {
        let counts = *metric != Metric::ElapsedTimeS || kind == Kind::PrefixCaching;
        counts && *value > 0.0
    })
}
