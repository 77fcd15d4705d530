//! A round's figures from its single requests, as vLLM's `--save-detailed` and SGLang's `--output-details` write them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a request must meet to count towards goodput. Each limit on TTFT makes a figure of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub ttft_s: Vec<f64>,
    pub tpot_ms: f64,
}

#[derive(Debug, Deserialize)]
pub struct Requests {
    duration: f64,
    output_lens: Vec<u64>,
    ttfts: Vec<f64>,
    itls: Vec<Vec<f64>>,
    errors: Vec<Option<String>>,
}

struct Completed {
    ttft_s: f64,
    e2e_s: f64,
    /// A request of one token has none.
    tpot_ms: Option<f64>,
    tokens: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            ttft_s: vec![1.0],
            tpot_ms: 50.0,
        }
    }
}

impl Requests {
    /// The last result in a file, if it has every request's figures.
    pub fn read(file: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(file);
        let found: Self =
            serde_json::Deserializer::from_str(&crate::foundation::python_json::strict(&text))
                .into_iter()
                .last()?
                .ok()?;
        let lengths = [found.ttfts.len(), found.itls.len(), found.errors.len()];
        (found.duration > 0.0 && lengths == [found.sent(); 3]).then_some(found)
    }

    pub fn sent(&self) -> usize {
        self.output_lens.len()
    }

    /// Each failed request's position, and the end of its error, where a traceback says what happened.
    pub fn failures(&self) -> impl Iterator<Item = (usize, String)> {
        (0..self.sent()).filter_map(|at| {
            Some((
                at,
                crate::foundation::text::one_line(self.failure(at)?, 300),
            ))
        })
    }

    /// Percentiles are over the requests that completed. One that failed does not meet any limit.
    pub fn figures(&self, limits: &Limits) -> BTreeMap<String, f64> {
        let completed: Vec<_> = (0..self.sent())
            .filter(|at| self.failure(*at).is_none())
            .map(|at| self.completed(at))
            .collect();
        let of_each = |figure: fn(&Completed) -> Option<f64>| {
            completed.iter().filter_map(figure).collect::<Vec<_>>()
        };
        let tpots = of_each(|request| request.tpot_ms);
        let mut figures = BTreeMap::from([
            ("duration_s".into(), self.duration),
            (
                "output_tok_s".into(),
                completed
                    .iter()
                    .map(|request| request.tokens as f64)
                    .sum::<f64>()
                    / self.duration,
            ),
        ]);
        figures.extend((!tpots.is_empty()).then(|| {
            (
                "mean_request_tpot_ms".into(),
                tpots.iter().sum::<f64>() / tpots.len() as f64,
            )
        }));
        for (name, unit, mut values) in [
            ("ttft", "s", of_each(|request| Some(request.ttft_s))),
            ("request_tpot", "ms", tpots),
            ("e2e", "s", of_each(|request| Some(request.e2e_s))),
        ] {
            values.sort_by(f64::total_cmp);
            figures.extend([50, 95, 99].iter().filter_map(|rank| {
                Some((
                    format!("{name}_p{rank}_{unit}"),
                    percentile(&values, *rank)?,
                ))
            }));
        }
        for ttft_s in &limits.ttft_s {
            let meets = |request: &&Completed| {
                request.ttft_s <= *ttft_s && request.tpot_ms <= Some(limits.tpot_ms)
            };
            let (good, name) = (
                completed.iter().filter(meets).count() as f64,
                format!("ttft{ttft_s}s_tpot{}ms", limits.tpot_ms),
            );
            figures.insert(format!("goodput_{name}_rps"), good / self.duration);
            figures.insert(
                format!("pass_fraction_{name}"),
                good / self.sent().max(1) as f64,
            );
        }
        figures
    }

    fn failure(&self, at: usize) -> Option<&str> {
        let error = self.errors[at]
            .as_deref()
            .and_then(|error| error.trim().lines().next_back());
        error.or((self.output_lens[at] == 0).then_some("it gave no token"))
    }

    fn completed(&self, at: usize) -> Completed {
        let (ttft_s, decoding_s, tokens) = (
            self.ttfts[at],
            self.itls[at].iter().sum::<f64>(),
            self.output_lens[at],
        );
        Completed {
            ttft_s,
            e2e_s: ttft_s + decoding_s,
            tpot_ms: (tokens > 1).then(|| 1000.0 * decoding_s / (tokens - 1) as f64),
            tokens,
        }
    }
}

/// Interpolates between neighbours, as NumPy does for the engines' own figures.
fn percentile(sorted: &[f64], rank: u32) -> Option<f64> {
    let position = f64::from(rank) / 100.0 * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (
        sorted[position.floor() as usize],
        sorted[position.ceil() as usize],
    );
    Some(below + (above - below) * position.fract())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_request_counts_against_the_pass_fraction_and_in_no_percentile() {
        let file = r#"{"duration": 2, "request_rate": Infinity, "output_lens": [3, 3, 1, 0], "ttfts": [0.5, 0.25, 2.0, 0.0],
            "itls": [[0.03125, 0.03125], [0.125, 0.125], [], []], "errors": ["", "", "", "Traceback:\n  x\nOSError: gone\n"]}"#;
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
