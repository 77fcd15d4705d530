//! Works out a round's figures from its single requests.
//!
//! vLLM writes them with `--save-detailed`, and SGLang with `--output-details`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::foundation::python_json;
use crate::foundation::text::one_line;

const PERCENTILES: [u32; 3] = [50, 95, 99];
const ERROR_WIDTH: usize = 300;

/// Figures by name, such as `ttft_p95_s`.
type Figures = BTreeMap<String, f64>;

/// What a request must meet to count towards goodput. Each limit on TTFT makes a figure of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub ttft_s: Vec<f64>,
    pub tpot_ms: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            ttft_s: vec![1.0],
            tpot_ms: 50.0,
        }
    }
}

/// A result file, under the engines' own keys. Each list has one entry for each request, and times
/// are in seconds.
#[derive(Debug, Deserialize)]
pub struct Requests {
    duration: f64,
    output_lens: Vec<u64>,
    ttfts: Vec<f64>,
    itls: Vec<Vec<f64>>,
    errors: Vec<Option<String>>,
}

/// A request that did not fail.
struct Completed {
    ttft_s: f64,
    e2e_s: f64,
    /// A request of one token has none.
    tpot_ms: Option<f64>,
    tokens: u64,
}

impl Requests {
    /// The last result in a file, if it has every request's figures.
    pub fn read(file: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(file);
        let json = python_json::strict(&text);
        let results = serde_json::Deserializer::from_str(&json).into_iter();
        let requests: Self = results.last()?.ok()?;

        let sent = requests.sent();
        let is_whole = requests.ttfts.len() == sent
            && requests.itls.len() == sent
            && requests.errors.len() == sent;
        if is_whole && requests.duration > 0.0 {
            Some(requests)
        } else {
            None
        }
    }

    pub fn sent(&self) -> usize {
        self.output_lens.len()
    }

    /// Each failed request's position, and its error.
    pub fn failures(&self) -> impl Iterator<Item = (usize, String)> {
        (0..self.sent()).filter_map(|position| {
            let error = self.error(position)?;
            Some((position, one_line(error, ERROR_WIDTH)))
        })
    }

    /// Percentiles are over the requests that completed. One that failed does not meet any limit.
    pub fn figures(&self, limits: &Limits) -> BTreeMap<String, f64> {
        let completed: Vec<_> = (0..self.sent())
            .filter_map(|position| self.completed(position))
            .collect();

        let mut figures = Figures::new();
        self.add_throughput(&mut figures, &completed);
        add_latencies(&mut figures, &completed);
        self.add_goodput(&mut figures, &completed, limits);
        figures
    }

    fn add_throughput(&self, figures: &mut Figures, completed: &[Completed]) {
        let tokens: f64 = completed.iter().map(|request| request.tokens as f64).sum();
        figures.insert("duration_s".into(), self.duration);
        figures.insert("output_tok_s".into(), tokens / self.duration);
    }

    fn add_goodput(&self, figures: &mut Figures, completed: &[Completed], limits: &Limits) {
        let tpot_ms = limits.tpot_ms;
        for &ttft_s in &limits.ttft_s {
            let good_requests = completed
                .iter()
                .filter(|request| request.meets(ttft_s, tpot_ms))
                .count() as f64;
            let goodput = good_requests / self.duration;
            let pass_fraction = good_requests / self.sent().max(1) as f64;

            let name = format!("ttft{ttft_s}s_tpot{tpot_ms}ms");
            figures.insert(format!("goodput_{name}_rps"), goodput);
            figures.insert(format!("pass_fraction_{name}"), pass_fraction);
        }
    }

    /// Why a request failed, if it did. Of a traceback, the last line says what happened.
    fn error(&self, position: usize) -> Option<&str> {
        if let Some(error) = &self.errors[position]
            && let Some(last_line) = error.trim().lines().next_back()
        {
            return Some(last_line);
        }
        if self.output_lens[position] == 0 {
            return Some("it gave no token");
        }
        None
    }

    fn completed(&self, position: usize) -> Option<Completed> {
        if self.error(position).is_some() {
            return None;
        }

        let ttft_s = self.ttfts[position];
        let decoding_s: f64 = self.itls[position].iter().sum();
        let tokens = self.output_lens[position];
        let tpot_ms = if tokens > 1 {
            Some(1000.0 * decoding_s / (tokens - 1) as f64)
        } else {
            None
        };
        Some(Completed {
            ttft_s,
            e2e_s: ttft_s + decoding_s,
            tpot_ms,
            tokens,
        })
    }
}

impl Completed {
    fn meets(&self, ttft_limit_s: f64, tpot_limit_ms: f64) -> bool {
        let meets_tpot = self.tpot_ms.is_none_or(|tpot_ms| tpot_ms <= tpot_limit_ms);
        self.ttft_s <= ttft_limit_s && meets_tpot
    }
}

fn add_latencies(figures: &mut Figures, completed: &[Completed]) {
    let mut ttfts_s = Vec::new();
    let mut tpots_ms = Vec::new();
    let mut e2es_s = Vec::new();
    for request in completed {
        ttfts_s.push(request.ttft_s);
        e2es_s.push(request.e2e_s);
        if let Some(tpot_ms) = request.tpot_ms {
            tpots_ms.push(tpot_ms);
        }
    }

    if !tpots_ms.is_empty() {
        let mean = tpots_ms.iter().sum::<f64>() / tpots_ms.len() as f64;
        figures.insert("mean_request_tpot_ms".into(), mean);
    }
    add_percentiles(figures, "ttft", "s", ttfts_s);
    add_percentiles(figures, "request_tpot", "ms", tpots_ms);
    add_percentiles(figures, "e2e", "s", e2es_s);
}

fn add_percentiles(figures: &mut Figures, name: &str, unit: &str, mut values: Vec<f64>) {
    if values.is_empty() {
        return;
    }
    values.sort_by(f64::total_cmp);
    for rank in PERCENTILES {
        figures.insert(format!("{name}_p{rank}_{unit}"), percentile(&values, rank));
    }
}

/// Interpolates linearly between the closest ranks. That is NumPy's default method, which the
/// engines use for their own figures. `sorted` must not be empty.
fn percentile(sorted: &[f64], rank: u32) -> f64 {
    let position = f64::from(rank) / 100.0 * (sorted.len() - 1) as f64;
    let below = sorted[position.floor() as usize];
    let above = sorted[position.ceil() as usize];
    below + (above - below) * position.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_request_counts_against_the_pass_fraction_and_in_no_percentile() {
        let file = r#"{
            "duration": 2,
            "request_rate": Infinity,
            "output_lens": [3, 3, 1, 0],
            "ttfts": [0.5, 0.25, 2.0, 0.0],
            "itls": [[0.03125, 0.03125], [0.125, 0.125], [], []],
            "errors": ["", "", "", "Traceback:\n  x\nOSError: gone\n"]
        }"#;
        let requests = Requests::read(file.as_bytes()).unwrap();
        assert_eq!(
            requests.failures().collect::<Vec<_>>(),
            [(3, "OSError: gone".into())]
        );
        let figures = requests.figures(&Limits {
            ttft_s: vec![1.0, 2.5],
            tpot_ms: 50.0,
        });
        for (name, value) in [
            ("output_tok_s", 3.5),
            ("ttft_p50_s", 0.5),
            ("ttft_p95_s", 1.85),
            ("mean_request_tpot_ms", 78.125),
            ("e2e_p50_s", 0.5625),
            ("goodput_ttft1s_tpot50ms_rps", 0.5),
            ("pass_fraction_ttft1s_tpot50ms", 0.25),
            ("pass_fraction_ttft2.5s_tpot50ms", 0.5),
        ] {
            assert!(
                (figures[name] - value).abs() < 1e-9,
                "{name}: {}",
                figures[name]
            );
        }
        assert!(Requests::read(file.replace("[3, 3, ", "[3, ").as_bytes()).is_none());
    }
}
