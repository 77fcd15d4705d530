//! The figures that a benchmark can give. Their names, order and units are those of the result row's columns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub type Metrics = BTreeMap<Metric, f64>;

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
    /// The decode rate, where a tool gives one apart from the whole run's.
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

    /// A value on the scale of the statistics: the difference between two is the logarithm of their speedup.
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
    /// The metric of a workload that names none: one that every release of this kind of tool prints.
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
