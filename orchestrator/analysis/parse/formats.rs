//! The lines that the vLLM and SGLang benchmarks print, from 2023 on.
//!
//! Releases are told apart by their lines, never by a version. A pattern is a regular expression in
//! which `#` stands for a number, and a space for any amount of white space. It must match a whole
//! label, in either case. So the engines' gauges, and look-alikes such as `Peak output token
//! throughput`, match nothing here.

use self::Meaning::{Breakdown, Figures, Start, WarmUp};
use super::reading::Field::{self, Failed, Metric, Seconds, Successful, Tokens};
use crate::foundation::metric::Kind;
use crate::foundation::metric::Metric::*;

/// What a line says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// What follows is not a result, up to the next `Start`.
    WarmUp,
    /// A result begins.
    Start,
    /// What follows is about a part of the last result's requests, up to the next `Start`.
    Breakdown,
    /// Where the line's numbers go: one field for each `#`, in order.
    Figures(&'static [Field]),
}

/// The patterns of one tool's lines.
pub type Format = &'static [(&'static str, Meaning)];

/// The formats that a kind of benchmark may print. The first pattern that matches a line decides.
pub fn of(kind: Kind) -> &'static [Format] {
    match kind {
        Kind::Serving => &[TABLE, VLLM_SERVING_2023],
        Kind::Latency => &[VLLM_LATENCY, SGLANG_ONE_BATCH, SGLANG_ONE_BATCH_SERVER],
        Kind::Throughput => &[VLLM_THROUGHPUT, TABLE],
        Kind::PrefixCaching => &[VLLM_PREFIX_CACHING],
    }
}

/// Both engines' serving table, and SGLang's offline one. A unit in the label is optional wherever
/// vLLM 0.3 put it after the value.
const TABLE: Format = &[
    (
        r"=+ (?:serving|offline throughput|multi-turn) benchmark result =",
        Start,
    ),
    (r"=+ steady-state metrics =", Breakdown),
    (r"-+ turn \d+ \(\d+ samples\) -", Breakdown),
    (r"successful requests: #", Figures(&[Successful])),
    (r"failed requests: #", Figures(&[Failed])),
    (r"total generated tokens: #", Figures(&[Tokens])),
    (
        r"benchmark duration(?: \(s\))?: #",
        Figures(&[Metric(ElapsedTimeS)]),
    ),
    (
        r"request throughput(?: \(req/s\))?: #",
        Figures(&[Metric(RequestThroughputReqS)]),
    ),
    (
        r"input token throughput(?: \(tok/s\))?: #",
        Figures(&[Metric(InputThroughputTokS)]),
    ),
    (
        r"output token throughput(?: \(tok/s\))?: #",
        Figures(&[Metric(OutputTokenThroughputTokS)]),
    ),
    (
        r"total token throughput(?: \(tok/s\))?: #",
        Figures(&[Metric(TotalTokenThroughputTokS)]),
    ),
    (r"mean ttft(?: \(ms\))?: #", Figures(&[Metric(TtftMeanMs)])),
    (
        r"median ttft(?: \(ms\))?: #",
        Figures(&[Metric(TtftMedianMs)]),
    ),
    (r"p99 ttft(?: \(ms\))?: #", Figures(&[Metric(TtftP99Ms)])),
    (r"mean tpot(?: \(ms\))?: #", Figures(&[Metric(TpotMeanMs)])),
    (
        r"median tpot(?: \(ms\))?: #",
        Figures(&[Metric(TpotMedianMs)]),
    ),
    (r"p99 tpot(?: \(ms\))?: #", Figures(&[Metric(TpotP99Ms)])),
    (r"mean itl \(ms\): #", Figures(&[Metric(ItlMeanMs)])),
    (r"median itl \(ms\): #", Figures(&[Metric(ItlMedianMs)])),
    (r"p99 itl \(ms\): #", Figures(&[Metric(ItlP99Ms)])),
    (
        r"mean e2e(?:l| latency) \(ms\): #",
        Figures(&[Metric(LatencyAvgMs)]),
    ),
    (
        r"median e2e(?:l| latency) \(ms\): #",
        Figures(&[Metric(LatencyP50Ms)]),
    ),
    (
        r"p99 e2e(?:l| latency) \(ms\): #",
        Figures(&[Metric(LatencyP99Ms)]),
    ),
];

const VLLM_SERVING_2023: Format = &[
    (r"total time: # s\b", Figures(&[Metric(ElapsedTimeS)])),
    (
        r"throughput: # requests/s$",
        Figures(&[Metric(RequestThroughputReqS)]),
    ),
    (r"average latency: # s\b", Figures(&[Seconds(LatencyAvgMs)])),
];

const VLLM_LATENCY: Format = &[
    (r"avg latency: # seconds", Figures(&[Seconds(LatencyAvgMs)])),
    (
        r"50% percentile latency: # seconds",
        Figures(&[Seconds(LatencyP50Ms)]),
    ),
    (
        r"99% percentile latency: # seconds",
        Figures(&[Seconds(LatencyP99Ms)]),
    ),
];

/// The whole batch gets its first token after the prefill, so the prefill's latency is the TTFT.
/// One decode step is one gap between tokens, so its latency is the ITL.
const SGLANG_ONE_BATCH: Format = &[
    (r"warmup \.\.\.$", WarmUp),
    (r"benchmark \.\.\.$", Start),
    (
        r"prefill\. latency: # s, throughput: # token/s",
        Figures(&[Seconds(TtftMeanMs), Metric(InputThroughputTokS)]),
    ),
    (
        r"decode\. median latency: # s, median throughput: # token/s",
        Figures(&[Seconds(ItlMedianMs), Metric(ThroughputTokS)]),
    ),
    (
        r"total\. latency: # s, throughput: # token/s",
        Figures(&[Seconds(LatencyAvgMs), Metric(TotalTokenThroughputTokS)]),
    ),
];

const SGLANG_ONE_BATCH_SERVER: Format = &[
    (r"=+ warmup begin =", WarmUp),
    (r"=+ warmup end =", Start),
    (r"^latency: # s$", Figures(&[Seconds(LatencyAvgMs)])),
    (r"^(?:last_)?ttft: # s$", Figures(&[Seconds(TtftMeanMs)])),
    (
        r"^input throughput: # tok(?:en)?/s$",
        Figures(&[Metric(InputThroughputTokS)]),
    ),
    (
        r"^output throughput: # tok(?:en)?/s$",
        Figures(&[Metric(OutputTokenThroughputTokS)]),
    ),
    (
        r"^\(input \+ output\) throughput: # tok(?:en)?/s$",
        Figures(&[Metric(TotalTokenThroughputTokS)]),
    ),
];

const VLLM_THROUGHPUT: Format = &[
    (
        r"throughput: # requests/s, # total tokens/s, # output tokens/s",
        Figures(&[
            Metric(RequestThroughputReqS),
            Metric(TotalTokenThroughputTokS),
            Metric(OutputTokenThroughputTokS),
        ]),
    ),
    // Where there is only one rate of tokens, it counts prompt and output together.
    (
        r"throughput: # requests/s, # (?:total )?tokens/s",
        Figures(&[
            Metric(RequestThroughputReqS),
            Metric(TotalTokenThroughputTokS),
        ]),
    ),
    (r"total num output tokens: #", Figures(&[Tokens])),
];

const VLLM_PREFIX_CACHING: Format = &[
    (r"-+warm up-", WarmUp),
    (r"-+start generating-", Start),
    (r"cost time #", Figures(&[Metric(ElapsedTimeS)])),
    (
        r"time to execute all requests: # secs",
        Figures(&[Metric(ElapsedTimeS)]),
    ),
];
