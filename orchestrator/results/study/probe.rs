//! Reads the records of the prefix-cache probe.
//!
//! The probe writes three records for each context length, which their `test` tells apart. For 8192
//! tokens they are `long_8192_cold` and `long_8192_repeat`, which are the same request sent twice,
//! and then `prefix_8192`, which has the change in the server's counters.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::foundation::text::one_line;
use crate::input::tabular::{Fields, json};

/// What the probe found at one context length.
#[derive(Clone, Debug, Serialize)]
pub struct Probe {
    /// The arm's name.
    pub engine: String,
    pub context_tokens: u32,
    pub cold: Request,
    pub repeat: Request,
    /// Whether the two requests got the same output.
    pub same_output: bool,
    /// How much each of the server's prefix-cache counters changed.
    pub metrics_delta: BTreeMap<String, f64>,
    /// In tokens. `None` if the server has no such counter.
    pub cache_hits: Option<f64>,
    /// The cold request's TTFT divided by the repeat's.
    pub ttft_gain: f64,
    /// What all this shows, in a sentence.
    pub finding: String,
}

/// One of a probe's two requests.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub ttft_s: f64,
    pub decode_tok_s: Option<f64>,
    pub prompt_tokens: Option<u32>,
    pub completion_tokens: Option<u32>,
    pub prompt_sha256: Option<String>,
    pub output_sha256: Option<String>,
    /// Whether the output has the number that was planted in the prompt.
    pub correct: Option<bool>,
}

/// Puts the records of one file together as probes.
struct Reader<'a> {
    arm: Option<&'a str>,
    /// The requests that no `prefix_` record has claimed yet, by their arm and test.
    waiting: BTreeMap<(String, String), Request>,
    probes: Vec<Probe>,
}

/// Reads JSON Lines. If no `arm` is given, each record's `label` is taken as its arm's name.
pub fn read(text: &str, arm: Option<&str>) -> Result<Vec<Probe>, String> {
    let mut reader = Reader {
        arm,
        waiting: BTreeMap::new(),
        probes: Vec::new(),
    };
    json::read(text, |place: &str, fields| {
        reader
            .add_record(fields)
            .map_err(|problem| format!("{place}: {problem}"))
    })?;

    if let Some((_, test)) = reader.waiting.keys().next() {
        return Err(format!("it is cut short after `{}`", one_line(test, 60)));
    }
    if reader.probes.is_empty() {
        return Err("it holds no cold request with its repeat".into());
    }
    Ok(reader.probes)
}

impl Reader<'_> {
    /// Passes over any record that is not one of the three.
    fn add_record(&mut self, mut fields: Fields) -> Result<(), String> {
        let Some(test) = fields.text("test")? else {
            return Ok(());
        };
        let label = fields.text("label")?;
        let engine = self.arm.or(label.as_deref()).unwrap_or("unknown");

        if is_request(&test) {
            let request = Request::read(fields)?;
            self.waiting.insert((engine.into(), test), request);
        } else if let Some(length) = counters_length(&test) {
            let cold = self.claim(engine, &format!("long_{length}_cold"))?;
            let repeat = self.claim(engine, &format!("long_{length}_repeat"))?;
            let probe = Probe::new(engine, length, cold, repeat, fields)?;
            self.probes.push(probe);
        }
        Ok(())
    }

    fn claim(&mut self, engine: &str, test: &str) -> Result<Request, String> {
        self.waiting
            .remove(&(engine.into(), test.into()))
            .ok_or_else(|| format!("no `{test}` comes before it"))
    }
}

fn is_request(test: &str) -> bool {
    test.starts_with("long_") && (test.ends_with("_cold") || test.ends_with("_repeat"))
}

/// The 8192 in `prefix_8192`.
fn counters_length(test: &str) -> Option<u32> {
    test.strip_prefix("prefix_")?.parse().ok()
}

impl Request {
    fn read(mut fields: Fields) -> Result<Self, String> {
        let ttft_s = match fields.number("ttft_s")? {
            Some(seconds) if seconds > 0.0 => seconds,
            _ => return Err("it has no `ttft_s` above 0".into()),
        };
        let mut usage = fields.nested("usage");
        Ok(Self {
            ttft_s,
            decode_tok_s: fields.number("decode_tps_approx")?,
            prompt_tokens: usage.count("prompt_tokens")?,
            completion_tokens: usage.count("completion_tokens")?,
            prompt_sha256: fields.text("prompt_sha256")?,
            output_sha256: fields.text("output_sha256")?,
            correct: fields.truth("correct")?,
        })
    }
}

impl Probe {
    /// `fields` is the `prefix_` record.
    fn new(
        engine: &str,
        context_tokens: u32,
        cold: Request,
        repeat: Request,
        mut fields: Fields,
    ) -> Result<Self, String> {
        let metrics_delta = read_counters(fields.nested("metrics_delta"))?;
        let cache_hits = cache_hits(&metrics_delta);
        let ttft_gain = cold.ttft_s / repeat.ttft_s;
        let hashes_agree = cold.output_sha256 == repeat.output_sha256;
        let same_output = fields.truth("same_output")?.unwrap_or(hashes_agree);
        Ok(Self {
            engine: engine.into(),
            context_tokens,
            cold,
            repeat,
            same_output,
            metrics_delta,
            cache_hits,
            ttft_gain,
            finding: finding(cache_hits, ttft_gain),
        })
    }
}

fn read_counters(mut fields: Fields) -> Result<BTreeMap<String, f64>, String> {
    let names: Vec<String> = fields.names().map(String::from).collect();
    let mut counters = BTreeMap::new();
    for name in names {
        if let Some(change) = fields.number(&name)? {
            counters.insert(name, change);
        }
    }
    Ok(counters)
}

/// The largest count of hits. Some vLLM releases count the same hits under two names, so a sum
/// would be too high.
fn cache_hits(counters: &BTreeMap<String, f64>) -> Option<f64> {
    counters
        .iter()
        .filter(|(name, _)| name.contains("_hits") || name.contains("cached_tokens"))
        .map(|(_, change)| *change)
        .reduce(f64::max)
}

fn finding(cache_hits: Option<f64>, ttft_gain: f64) -> String {
    match cache_hits {
        None => format!(
            "The server has no prefix-cache counters, \
             so nothing shows what the TTFT ratio of {ttft_gain:.2}x is due to"
        ),
        Some(hits) if hits > 0.0 => format!(
            "The prefix cache served {hits} tokens, \
             and the repeat's first token came {ttft_gain:.2}x as fast"
        ),
        Some(_) => format!(
            "The prefix cache was never used: its counters show no hit, \
             so the TTFT ratio of {ttft_gain:.2}x is not its doing"
        ),
    }
}
