//! The token rates of the prefix-caching benchmark, which it shows only in vLLM's progress bar.

use std::sync::LazyLock;

use regex::Regex;

use super::Lines;
use super::formats::Meaning;
use super::scan::Matcher;
use crate::foundation::metric::{Kind, Metric, Metrics};

static POSITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"Processed prompts: *([0-9]+)%").unwrap());
/// tqdm cuts a bar to the terminal's width, even inside a number, so the last unit must be there.
static RATES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"est\. speed input: ([0-9.]+) toks/s, output: ([0-9.]+) toks/s").unwrap()
});

/// The rates of the measured round's finished bar, if it was drawn whole.
///
/// Bars go to standard error and markers to standard output. A log that kept the two apart has all of its bars before
/// or after the markers, so the measured round's bar is the last one that is not plainly inside a warm-up.
pub fn rates(lines: &Lines) -> Metrics {
    let markers = Matcher::of(Kind::PrefixCaching);
    let mut rates = Metrics::new();
    let mut warming_up = false;
    for line in lines.iter() {
        if let Some(position) = POSITION.captures(line).filter(|_| !warming_up) {
            if &position[1] != "100" {
                rates.clear();
            } else if let Some(found) = RATES.captures(line) {
                let named = [
                    (Metric::InputThroughputTokS, &found[1]),
                    (Metric::ThroughputTokS, &found[2]),
                ];
                rates = named
                    .into_iter()
                    .filter_map(|(metric, rate)| Some((metric, rate.parse().ok()?)))
                    .collect();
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
