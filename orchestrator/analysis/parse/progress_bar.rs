//! Reads the prefix-caching benchmark's token rates, which it shows only in vLLM's progress bar.

use std::sync::LazyLock;

use regex::Regex;

use super::Lines;
use super::formats::Meaning;
use super::scan::Matcher;
use crate::foundation::metric::{Kind, Metric, Metrics};

static PERCENTAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"Processed prompts: *([0-9]+)%").unwrap());

/// tqdm cuts a bar to the terminal's width, even inside a number, so the last unit must be there.
static RATES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"est\. speed input: ([0-9.]+) toks/s, output: ([0-9.]+) toks/s").unwrap()
});

/// The rates of the measured round's finished bar, if it was drawn whole.
///
/// Bars go to standard error, and the markers of a warm-up to standard output. A log that kept the
/// two apart has all of its bars before or after the markers. So the measured round's bar is taken
/// to be the last one that does not lie inside a warm-up.
pub fn rates(lines: &Lines) -> Metrics {
    let markers = Matcher::of(Kind::PrefixCaching);
    let mut rates = Metrics::new();
    let mut warming_up = false;

    for line in lines.iter() {
        if !warming_up && let Some(percentage) = PERCENTAGE.captures(line) {
            if &percentage[1] != "100" {
                // A later bar has begun, so any rates so far belong to an earlier one.
                rates.clear();
            } else if let Some(finished) = rates_in(line) {
                rates = finished;
            }
        }

        match markers.find(line) {
            Some((Meaning::WarmUp, _)) => warming_up = true,
            Some((Meaning::Start, _)) => warming_up = false,
            _ => {}
        }
    }
    rates
}

fn rates_in(bar: &str) -> Option<Metrics> {
    let numbers = RATES.captures(bar)?;
    let mut rates = Metrics::new();
    if let Ok(input_rate) = numbers[1].parse() {
        rates.insert(Metric::InputThroughputTokS, input_rate);
    }
    if let Ok(output_rate) = numbers[2].parse() {
        rates.insert(Metric::ThroughputTokS, output_rate);
    }
    Some(rates)
}
