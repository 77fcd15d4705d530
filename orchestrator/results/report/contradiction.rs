//! Finds rows from elsewhere whose figures cannot have come from the command that they name.

use super::Row;
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Metric;

/// Requests arrive at random, so a short run can be faster than its rate, but hardly by this much.
const RATE_SLACK: f64 = 3.0;
const THROUGHPUT_SLACK: f64 = 1.5;

pub fn find(row: &Row) -> Option<String> {
    let command = CommandLine::new(&row.perf_command);
    let option = |name| command.value(name)?.parse::<f64>().ok();
    let metric = |metric| row.metrics.get(&metric).copied();
    let too_many_requests = || {
        let (served, rate) = (
            metric(Metric::RequestThroughputReqS)?,
            option("--request-rate")?,
        );
        (served > RATE_SLACK * rate)
            .then(|| format!("{served} requests/s under --request-rate {rate}"))
    };
    let too_many_tokens = || {
        let (reported, seconds) = (
            metric(Metric::ThroughputTokS)?,
            metric(Metric::LatencyAvgMs)? / 1000.0,
        );
        // SGLang's rate is that of one decoding step, and is rightly higher.
        let possible = option("--batch-size").filter(|_| !row.perf_command.contains("sglang"))?
            * option("--output-len")?
            / seconds;
        (reported > THROUGHPUT_SLACK * possible)
            .then(|| format!("{reported} tok/s where its batch and latency give {possible:.0}"))
    };
    too_many_requests().or_else(too_many_tokens)
}
