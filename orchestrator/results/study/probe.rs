//! Reads the prefix-cache probe's records: for each length a cold request, its repeat, and the change in the counters.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::input::tabular::{self, Fields};

#[derive(Clone, Debug, Serialize)]
pub struct Probe {
    /// The arm's name.
    pub engine: String,
    pub context_tokens: u32,
    pub cold: Request,
    pub repeat: Request,
    pub same_output: bool,
    pub metrics_delta: BTreeMap<String, f64>,
    /// In tokens. `None` if the server has no such counter.
    pub cache_hits: Option<f64>,
    /// The cold request's TTFT over the repeat's.
    pub ttft_gain: f64,
    pub finding: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub ttft_s: f64,
    pub decode_tok_s: Option<f64>,
    pub prompt_tokens: Option<u32>,
    pub completion_tokens: Option<u32>,
    pub prompt_sha256: Option<String>,
    pub output_sha256: Option<String>,
    pub correct: Option<bool>,
}

/// With no `arm`, each record's own label names it.
pub fn read(text: &str, arm: Option<&str>) -> Result<Vec<Probe>, String> {
    let (mut open, mut probes) = (BTreeMap::new(), Vec::new());
    let mut take = |mut fields: Fields| {
        let Some(test) = fields.text("test")? else {
            return Ok(());
        };
        let engine = arm
            .map(String::from)
            .or(fields.text("label")?)
            .unwrap_or_else(|| "unknown".into());
        if test.starts_with("long_") && (test.ends_with("_cold") || test.ends_with("_repeat")) {
            open.insert((engine, test), request(fields)?);
        } else if let Some(length) = test
            .strip_prefix("prefix_")
            .and_then(|length| length.parse().ok())
        {
            let [cold, repeat] = ["cold", "repeat"].map(|which| {
                open.remove(&(engine.clone(), format!("long_{length}_{which}")))
                    .ok_or(format!("no `long_{length}_{which}` comes before it"))
            });
            probes.push(Probe::new(engine, length, cold?, repeat?, fields)?);
        }
        Ok::<_, String>(())
    };
    tabular::json::read(text, |place: &str, fields| {
        take(fields).map_err(|problem| format!("{place}: {problem}"))
    })?;
    match open.keys().next() {
        Some((_, test)) => Err(format!(
            "it is cut short after `{}`",
            crate::foundation::text::one_line(test, 60)
        )),
        None if probes.is_empty() => Err("it holds no cold request with its repeat".into()),
        None => Ok(probes),
    }
}

fn request(mut fields: Fields) -> Result<Request, String> {
    let mut usage = fields.nested("usage");
    Ok(Request {
        ttft_s: fields
            .number("ttft_s")?
            .filter(|seconds| *seconds > 0.0)
            .ok_or("it has no `ttft_s` above 0")?,
        decode_tok_s: fields.number("decode_tps_approx")?,
        prompt_tokens: usage.count("prompt_tokens")?,
        completion_tokens: usage.count("completion_tokens")?,
        prompt_sha256: fields.text("prompt_sha256")?,
        output_sha256: fields.text("output_sha256")?,
        correct: fields.truth("correct")?,
    })
}

impl Probe {
    fn new(
        engine: String,
        context_tokens: u32,
        cold: Request,
        repeat: Request,
        mut fields: Fields,
    ) -> Result<Self, String> {
        let (mut counters, mut metrics_delta) = (fields.nested("metrics_delta"), BTreeMap::new());
        for name in counters.names().map(String::from).collect::<Vec<_>>() {
            metrics_delta.extend(counters.number(&name)?.map(|change| (name, change)));
        }
        // Some vLLM releases count the same hits under two names.
        let hits = metrics_delta
            .iter()
            .filter(|(name, _)| name.contains("_hits") || name.contains("cached_tokens"));
        let cache_hits = hits.map(|(_, change)| *change).reduce(f64::max);
        let ttft_gain = cold.ttft_s / repeat.ttft_s;
        let finding = match cache_hits {
            None => format!(
                "The server has no prefix-cache counters, so nothing shows what the TTFT ratio of {ttft_gain:.2}x is due to"
            ),
            Some(hits) if hits > 0.0 => format!(
                "The prefix cache served {hits} tokens, and the repeat's first token came {ttft_gain:.2}x as fast"
            ),
            Some(_) => format!(
                "The prefix cache was never used: its counters show no hit, so the TTFT ratio of {ttft_gain:.2}x is not its doing"
            ),
        };
        let same_output = fields
            .truth("same_output")?
            .unwrap_or(cold.output_sha256 == repeat.output_sha256);
        Ok(Self {
            engine,
            context_tokens,
            cold,
            repeat,
            same_output,
            metrics_delta,
            cache_hits,
            ttft_gain,
            finding,
        })
    }
}
