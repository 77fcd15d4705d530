//! Reads the JSON results that the benchmarks write themselves.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Reading;
use super::reading::Field::{self, Failed, Metric, Seconds, Successful, Tokens};
use crate::foundation::metric::Kind;
use crate::foundation::metric::Metric::*;
use crate::foundation::python_json;

/// How many objects to try, from the end. Without a limit, a log of JSON records would take
/// quadratic time.
const MAX_CANDIDATES: usize = 16;

/// A brace at the start of a line, or after nothing but white space.
static OBJECT_START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\{|\A\s+\{").unwrap());

/// The result objects of one kind of benchmark.
struct Schema {
    /// An object is a result only if it has one of these keys. Others, such as `duration`, also
    /// turn up in structured logs.
    identifying_keys: &'static [&'static str],
    fields: Fields,
}

/// Where the number under each key goes. A `/` leads into a nested object.
type Fields = &'static [(&'static str, Field)];

const SERVING: Schema = Schema {
    identifying_keys: &[
        "completed",
        "request_throughput",
        "output_throughput",
        "mean_ttft_ms",
    ],
    fields: SERVING_FIELDS,
};

const SERVING_FIELDS: Fields = &[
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

const LATENCY: Schema = Schema {
    identifying_keys: &["avg_latency", "prefill_latency", "overall_throughput"],
    fields: LATENCY_FIELDS,
};

const LATENCY_FIELDS: Fields = &[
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

const THROUGHPUT: Schema = Schema {
    identifying_keys: &[
        "requests_per_second",
        "successful_requests",
        "request_throughput",
    ],
    fields: THROUGHPUT_FIELDS,
};

const THROUGHPUT_FIELDS: Fields = &[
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

/// Reads the last result object in `text`, which may be a whole JSON file, JSON Lines, or a log
/// with a file printed after it.
pub fn read(kind: Kind, text: &str) -> Option<Reading> {
    let schema = match kind {
        Kind::Serving => SERVING,
        Kind::Latency => LATENCY,
        Kind::Throughput => THROUGHPUT,
        Kind::PrefixCaching => return None,
    };
    let result = schema.last_result_in(text)?;
    Some(schema.read(&result))
}

impl Schema {
    fn last_result_in(&self, text: &str) -> Option<Value> {
        let starts: Vec<_> = OBJECT_START.find_iter(text).collect();
        for start in starts.iter().rev().take(MAX_CANDIDATES) {
            let json = python_json::strict(&text[start.start()..]);
            let mut values = serde_json::Deserializer::from_str(&json).into_iter();
            match values.next()? {
                Ok(object) if self.is_result(&object) => return Some(object),
                // The last result was cut short, and any before it belongs to an earlier run.
                Err(error) if error.is_eof() || json.starts_with("{\"") => return None,
                // This is some other record, or no JSON at all.
                Ok(_) | Err(_) => {}
            }
        }
        None
    }

    fn is_result(&self, object: &Value) -> bool {
        let mut keys = self.identifying_keys.iter();
        keys.any(|key| object.get(key).is_some())
    }

    fn read(&self, result: &Value) -> Reading {
        let mut reading = Reading::default();
        for (key, field) in self.fields {
            if let Some(value) = number_at(result, key) {
                reading.set(*field, value, &format!("\"{key}\": {value}"));
            }
        }

        // The vLLM releases that do not count failures still say how many requests were sent.
        if reading.failed_requests.is_none()
            && let Some(sent) = number_at(result, "num_prompts")
            && let Some(completed) = number_at(result, "completed")
        {
            let line = format!("\"num_prompts\": {sent}, \"completed\": {completed}");
            reading.set(Failed, sent - completed, &line);
        }
        reading
    }
}

fn number_at(object: &Value, key: &str) -> Option<f64> {
    object.pointer(&format!("/{key}"))?.as_f64()
}
