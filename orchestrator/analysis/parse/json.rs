//! The result files that the benchmarks write themselves.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Field::{self, Failed, Metric, Seconds, Successful, Tokens};
use super::Reading;
use crate::foundation::metric::Kind;
use crate::foundation::metric::Metric::*;

/// How many objects to try, from the end. A log of JSON records would otherwise cost quadratic time.
const CANDIDATES: usize = 16;

static OBJECT_START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\{|\A\s+\{").unwrap());

type Keys = &'static [(&'static str, Field)];

const SERVING: Keys = &[
    ("completed", Successful),
    ("failed", Failed),
    ("total_output_tokens", Tokens),
    ("duration", Metric(ElapsedTimeS)),
    ("request_throughput", Metric(RequestThroughputReqS)),
    // As vLLM 0.3 spelt it.
    ("request_inthroughput", Metric(RequestThroughputReqS)),
    ("input_throughput", Metric(InputThroughputTokS)),
    ("output_throughput", Metric(OutputTokenThroughputTokS)),
    ("total_token_throughput", Metric(TotalTokenThroughputTokS)),
    ("total_throughput", Metric(TotalTokenThroughputTokS)),
    ("mean_ttft_ms", Metric(TtftMeanMs)),
    ("median_ttft_ms", Metric(TtftMedianMs)),
    ("p99_ttft_ms", Metric(TtftP99Ms)),
    ("mean_tpot_ms", Metric(TpotMeanMs)),
    ("median_tpot_ms", Metric(TpotMedianMs)),
    ("p99_tpot_ms", Metric(TpotP99Ms)),
    ("mean_itl_ms", Metric(ItlMeanMs)),
    ("median_itl_ms", Metric(ItlMedianMs)),
    ("p99_itl_ms", Metric(ItlP99Ms)),
    ("mean_e2el_ms", Metric(LatencyAvgMs)),
    ("median_e2el_ms", Metric(LatencyP50Ms)),
    ("p99_e2el_ms", Metric(LatencyP99Ms)),
    ("mean_e2e_latency_ms", Metric(LatencyAvgMs)),
    ("median_e2e_latency_ms", Metric(LatencyP50Ms)),
    ("p99_e2e_latency_ms", Metric(LatencyP99Ms)),
];

const LATENCY: Keys = &[
    ("avg_latency", Seconds(LatencyAvgMs)),
    ("percentiles/50", Seconds(LatencyP50Ms)),
    ("percentiles/99", Seconds(LatencyP99Ms)),
    ("prefill_latency", Seconds(TtftMeanMs)),
    ("prefill_throughput", Metric(InputThroughputTokS)),
    ("median_decode_latency", Seconds(ItlMedianMs)),
    ("median_decode_throughput", Metric(ThroughputTokS)),
    ("total_latency", Seconds(LatencyAvgMs)),
    ("latency", Seconds(LatencyAvgMs)),
    ("output_throughput", Metric(OutputTokenThroughputTokS)),
    ("overall_throughput", Metric(TotalTokenThroughputTokS)),
    ("total_throughput", Metric(TotalTokenThroughputTokS)),
];

const THROUGHPUT: Keys = &[
    ("num_requests", Successful),
    ("elapsed_time", Metric(ElapsedTimeS)),
    ("requests_per_second", Metric(RequestThroughputReqS)),
    ("tokens_per_second", Metric(TotalTokenThroughputTokS)),
    ("successful_requests", Successful),
    ("total_output_tokens", Tokens),
    ("total_latency", Metric(ElapsedTimeS)),
    ("request_throughput", Metric(RequestThroughputReqS)),
    ("input_throughput", Metric(InputThroughputTokS)),
    ("output_throughput", Metric(OutputTokenThroughputTokS)),
    ("total_throughput", Metric(TotalTokenThroughputTokS)),
];

/// Reads the last result object in `text`: a whole file, the last line of JSON Lines, or a file printed after a log.
pub fn read(kind: Kind, text: &str) -> Option<Reading> {
    // One of the marks must be there, since keys like `duration` also turn up in structured logs.
    let (marks, keys): (&[&str], _) = match kind {
        Kind::Serving => (
            &[
                "completed",
                "request_throughput",
                "output_throughput",
                "mean_ttft_ms",
            ],
            SERVING,
        ),
        Kind::Latency => (
            &["avg_latency", "prefill_latency", "overall_throughput"],
            LATENCY,
        ),
        Kind::Throughput => (
            &[
                "requests_per_second",
                "successful_requests",
                "request_throughput",
            ],
            THROUGHPUT,
        ),
        Kind::PrefixCaching => return None,
    };
    let starts: Vec<_> = OBJECT_START
        .find_iter(text)
        .map(|found| found.start())
        .collect();
    for start in starts.into_iter().rev().take(CANDIDATES) {
        let strict = crate::foundation::python_json::strict(&text[start..]);
        match serde_json::Deserializer::from_str(&strict)
            .into_iter::<Value>()
            .next()?
        {
            Ok(object) if marks.iter().any(|mark| object.get(mark).is_some()) => {
                return Some(reading(&object, keys));
            }
            // The last result was cut short. One before it belongs to an earlier run.
            Err(error) if error.is_eof() || strict.starts_with("{\"") => return None,
            _ => {}
        }
    }
    None
}

fn reading(object: &Value, keys: Keys) -> Reading {
    let number = |key: &str| object.pointer(&format!("/{key}")).and_then(Value::as_f64);
    let mut reading = Reading::default();
    for (key, field) in keys {
        if let Some(value) = number(key) {
            reading.set(*field, value, &format!("\"{key}\": {value}"));
        }
    }
    // Before vLLM counted failures, its file still held the number of requests that were sent.
    if let (None, Some(sent), Some(completed)) = (
        &reading.failed_requests,
        number("num_prompts"),
        number("completed"),
    ) {
        reading.set(
            Failed,
            sent - completed,
            &format!("\"num_prompts\": {sent}, \"completed\": {completed}"),
        );
    }
    reading
}
