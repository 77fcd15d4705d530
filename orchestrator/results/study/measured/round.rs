//! Reads one stored round's figures and failed requests, from its log and its result file.

use std::collections::BTreeMap;

use crate::analysis::parse::{Count, Expected, Limits, Reading, Requests};
use crate::foundation::metric::Metric;
use crate::host::slot::Telemetry;
use crate::input::task::WorkloadEntry;
use crate::results::study::{Cell, FailedRequest, Round};
use crate::storage::StoredRound;

/// What a round's log alone can give: a figure's name, its metric, and the factor from the metric's
/// unit to the figure's.
const FROM_THE_LOG: [(&str, Metric, f64); 10] = [
    ("duration_s", Metric::ElapsedTimeS, 1.0),
    ("output_tok_s", Metric::OutputTokenThroughputTokS, 1.0),
    ("ttft_mean_s", Metric::TtftMeanMs, 1e-3),
    ("ttft_p50_s", Metric::TtftMedianMs, 1e-3),
    ("ttft_p99_s", Metric::TtftP99Ms, 1e-3),
    ("mean_request_tpot_ms", Metric::TpotMeanMs, 1.0),
    ("request_tpot_p50_ms", Metric::TpotMedianMs, 1.0),
    ("request_tpot_p99_ms", Metric::TpotP99Ms, 1.0),
    ("e2e_p50_s", Metric::LatencyP50Ms, 1e-3),
    ("e2e_p99_s", Metric::LatencyP99Ms, 1e-3),
];

/// A log can claim any number of lost requests, and each one that is listed takes memory.
const MOST_LOST_REQUESTS: u32 = 100_000;

pub struct MeasuredRound {
    pub round: Round,
    pub failed_requests: Vec<FailedRequest>,
}

/// How many requests a round sent, and the error of each that failed.
struct Tally {
    sent: u32,
    errors: Vec<String>,
}

impl MeasuredRound {
    /// `None` if the round's output has neither a figure nor a count of requests.
    pub fn read(
        arm: &str,
        workload: &WorkloadEntry,
        stored: &StoredRound,
        limits: &Limits,
    ) -> Option<Self> {
        let reading = &stored.reading;
        let mut figures = figures_in_the_log(reading);
        // The result file has every request, so its figures take the place of the log's.
        let tally = match Requests::read(&stored.answer) {
            Some(requests) => {
                figures.extend(requests.figures(limits));
                Tally::of_result_file(&requests)
            }
            None => Tally::of_log(workload, reading),
        };
        if figures.is_empty() && reading.successful_requests.is_none() {
            return None;
        }

        let mut errors = tally.errors;
        let failed = errors.len() as u32;
        // Lost tokens fail no request. They show only when the log is compared with the command.
        if failed == 0
            && let Some(failure) = workload.parse(&stored.log).failure
        {
            errors.push(failure.error);
        }

        let cell = cell(arm, workload);
        let failed_requests = errors
            .into_iter()
            .map(|error| FailedRequest::in_cell(&cell, error))
            .collect();
        let round = Round {
            cell,
            requests: tally.sent,
            completed: tally.sent - failed,
            failed,
            figures,
        };
        Some(Self {
            round,
            failed_requests,
        })
    }

    /// `power_w` is the round's own, and `telemetry` covers its whole launch.
    pub fn add_gpu_figures(&mut self, power_w: Option<f64>, telemetry: &Telemetry) {
        let figures = &mut self.round.figures;
        if let Some(power_w) = power_w {
            figures.insert("gpu_power_w".into(), power_w);
        }
        if let Some(utilisation) = telemetry.gpu_utilisation_percent {
            figures.insert("gpu_utilisation_percent".into(), utilisation.avg);
        }
        if let Some(temperature) = telemetry.gpu_temperature_c {
            figures.insert("gpu_temperature_max_c".into(), temperature.max);
        }
        self.round.add_tokens_per_joule();
    }
}

impl Tally {
    fn of_result_file(requests: &Requests) -> Self {
        let errors = requests
            .failures()
            .map(|(position, error)| format!("request {position}: {error}"))
            .collect();
        Self {
            sent: requests.sent() as u32,
            errors,
        }
    }

    /// A log gives only counts. Any request that the command asked for and that did not complete is
    /// taken as lost, whether or not the log counts it.
    fn of_log(workload: &WorkloadEntry, reading: &Reading) -> Self {
        let completed = count_or_zero(&reading.successful_requests);
        let failed = count_or_zero(&reading.failed_requests);
        let expected = Expected::from_command(workload.kind, &workload.command);
        let asked_for = expected.requests.unwrap_or(0) as u32;

        let sent = asked_for.max(completed.saturating_add(failed));
        let lost = (sent - completed).min(MOST_LOST_REQUESTS);
        Self {
            sent,
            errors: vec!["the client's log counts it as lost".into(); lost as usize],
        }
    }
}

fn count_or_zero(count: &Option<Count>) -> u32 {
    count.as_ref().map_or(0, |count| count.value as u32)
}

fn figures_in_the_log(reading: &Reading) -> BTreeMap<String, f64> {
    let mut figures = BTreeMap::new();
    for (name, metric, factor) in FROM_THE_LOG {
        if let Some(value) = reading.metrics.get(&metric) {
            figures.insert(name.into(), value * factor);
        }
    }
    figures
}

fn cell(arm: &str, workload: &WorkloadEntry) -> Cell {
    match &workload.case {
        Some(case) => Cell {
            engine: arm.into(),
            stage: case.stage.clone(),
            case: case.name.clone(),
            concurrency: case.concurrency,
            input_len: case.input_len,
            output_len: case.output_len,
        },
        // A workload without a matrix is its own one case.
        None => Cell {
            engine: arm.into(),
            stage: workload.name.clone(),
            case: workload.name.clone(),
            ..Cell::default()
        },
    }
}
