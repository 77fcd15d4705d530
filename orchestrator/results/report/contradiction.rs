//! Finds imported rows whose figures cannot have come from the command that they name.

use super::Row;
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Metric;

/// Requests arrive at random, so a short run can exceed its rate, but hardly by this factor.
const RATE_SLACK: f64 = 3.0;
/// The factor by which a throughput may exceed the one that the batch and the latency imply.
const THROUGHPUT_SLACK: f64 = 1.5;

/// Describes how the row contradicts its command, if it does.
pub fn find(row: &Row) -> Option<String> {
    let command = CommandLine::new(&row.perf_command);
    too_many_requests(row, &command).or_else(|| too_many_tokens(row, &command))
}

/// A server cannot answer requests faster than they are sent.
fn too_many_requests(row: &Row, command: &CommandLine) -> Option<String> {
    let served = *row.metrics.get(&Metric::RequestThroughputReqS)?;
    let rate = numeric_option(command, "--request-rate")?;
    if served > RATE_SLACK * rate {
        Some(format!("{served} requests/s under --request-rate {rate}"))
    } else {
        None
    }
}

/// A batch cannot yield more tokens a second than its output tokens divided by its latency.
fn too_many_tokens(row: &Row, command: &CommandLine) -> Option<String> {
    // SGLang reports the rate of one decoding step, which is rightly higher.
    if row.perf_command.contains("sglang") {
        return None;
    }

    let reported = *row.metrics.get(&Metric::ThroughputTokS)?;
    let latency_s = row.metrics.get(&Metric::LatencyAvgMs)? / 1000.0;
    let batch_size = numeric_option(command, "--batch-size")?;
    let output_len = numeric_option(command, "--output-len")?;
    let possible = batch_size * output_len / latency_s;
    if reported > THROUGHPUT_SLACK * possible {
        Some(format!(
            "{reported} tok/s where its batch and latency give {possible:.0}"
        ))
    } else {
        None
    }
}

fn numeric_option(command: &CommandLine, name: &str) -> Option<f64> {
    command.value(name)?.parse().ok()
}
