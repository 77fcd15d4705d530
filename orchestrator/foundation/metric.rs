//! The figures that a benchmark can give.
//!
//! Their names, order and units are those of the result row's columns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The figures from one run of a benchmark.
pub type Metrics = BTreeMap<Metric, f64>;

/// TTFT is the time to the first token, TPOT the time per output token after the first, and ITL the
/// latency between two tokens.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    TtftMeanMs,
    TtftMedianMs,
    #[strum(serialize = "ttft_p99_ms")]
    TtftP99Ms,
    TpotMeanMs,
    TpotMedianMs,
    #[strum(serialize = "tpot_p99_ms")]
    TpotP99Ms,
    ItlMeanMs,
    ItlMedianMs,
    #[strum(serialize = "itl_p99_ms")]
    ItlP99Ms,
    RequestThroughputReqS,
    OutputTokenThroughputTokS,
    TotalTokenThroughputTokS,
    LatencyAvgMs,
    #[strum(serialize = "latency_p50_ms")]
    LatencyP50Ms,
    #[strum(serialize = "latency_p99_ms")]
    LatencyP99Ms,
    /// The rate of decoding alone, for a tool that reports it separately from the whole run's rate.
    ThroughputTokS,
    ElapsedTimeS,
    InputThroughputTokS,
}

impl Metric {
    pub fn higher_is_better(self) -> bool {
        matches!(
            self,
            Self::RequestThroughputReqS
                | Self::OutputTokenThroughputTokS
                | Self::TotalTokenThroughputTokS
                | Self::ThroughputTokS
                | Self::InputThroughputTokS
        )
    }

    /// Puts a value on the scale that the statistics use, where higher is always better. The
    /// difference between two such values is the logarithm of the speedup.
    pub fn log_performance(self, value: f64) -> f64 {
        if self.higher_is_better() {
            value.ln()
        } else {
            -value.ln()
        }
    }
}

/// The family of benchmark that a workload runs, which decides how its output is read.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Kind {
    Serving,
    Latency,
    Throughput,
    #[value(alias = "prefix-caching")]
    PrefixCaching,
}

impl Kind {
    /// The metric for a workload that names none. Every release of this kind of tool prints it.
    pub fn default_metric(self) -> Metric {
        match self {
            Self::Serving => Metric::TtftMeanMs,
            Self::Latency => Metric::LatencyAvgMs,
            Self::Throughput => Metric::TotalTokenThroughputTokS,
            Self::PrefixCaching => Metric::ElapsedTimeS,
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn a_metric_has_one_name_and_its_unit_gives_its_direction() {
        for metric in Metric::VARIANTS {
            let name = metric.to_string();
            assert_eq!(serde_json::to_value(metric).unwrap(), name);
            assert_eq!(
                metric.higher_is_better(),
                name.ends_with("_tok_s") || name.ends_with("_req_s"),
                "{name}"
            );
        }
    }
}
