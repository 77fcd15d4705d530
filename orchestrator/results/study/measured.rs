//! Studies from the store's own launches: each study's last sitting, and that of each task with a matrix or a probe.

use std::collections::BTreeMap;

use super::{Cell, FailedRequest, Goals, Round, Setting, Study, probe};
use crate::analysis::parse::{Count, Expected, Limits, Requests};
use crate::foundation::command_line::CommandLine;
use crate::foundation::error::Result;
use crate::foundation::metric::Metric;
use crate::foundation::outcome::Cause;
use crate::foundation::phase::Phase;
use crate::host::slot::Telemetry;
use crate::input::samples::Agent;
use crate::input::task::{Task, WorkloadEntry};
use crate::storage::{Store, StoredRound, StoredRun};
use crate::trees::git::TreeId;

/// What a round's log alone can give: a figure's name, its metric, and the factor between their units.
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

pub async fn load(store: &Store, goals: &Goals) -> Result<Vec<Study>> {
    let mut latest = BTreeMap::<String, Vec<StoredRun>>::new();
    let sitting = |run: &StoredRun| run.study.as_ref().map(|place| place.sitting.clone());
    for run in store.study_runs().await? {
        let runs = latest
            .entry(
                run.study
                    .as_ref()
                    .map_or(&run.task.id, |place| &place.study)
                    .clone(),
            )
            .or_default();
        runs.retain(|earlier| run.study.is_some() && sitting(earlier) == sitting(&run));
        runs.push(run);
    }
    let mut studies = Vec::new();
    for (id, runs) in latest {
        let mut study = Study {
            id,
            ..Study::default()
        };
        for run in &runs {
            for (tree, name) in arms(store, run).await? {
                study.add_arm(store, run, &tree, name, goals).await?;
            }
        }
        studies.push(study);
    }
    Ok(studies)
}

async fn arms(store: &Store, run: &StoredRun) -> Result<Vec<(TreeId, String)>> {
    if let Some(place) = &run.study {
        return Ok(vec![(run.parent_tree.clone(), place.arm.clone())]);
    }
    let references = [
        (run.parent_tree.clone(), "parent".into()),
        (run.human_tree.clone(), "human".into()),
    ];
    let named = |(tree, agent_name, model_name, index)| {
        (
            tree,
            Agent {
                agent_name,
                model_name,
            }
            .sample_label(index),
        )
    };
    Ok(references
        .into_iter()
        .chain(store.arm_names(run.id).await?.into_iter().map(named))
        .collect())
}

impl Study {
    async fn add_arm(
        &mut self,
        store: &Store,
        run: &StoredRun,
        tree: &TreeId,
        name: String,
        goals: &Goals,
    ) -> Result<()> {
        let own = run
            .study
            .as_ref()
            .map(|place| place.limits.clone())
            .unwrap_or_default();
        let ttft_s = if goals.ttft_s.is_empty() {
            own.ttft_s
        } else {
            goals.ttft_s.clone()
        };
        let limits = Limits {
            ttft_s,
            tpot_ms: goals.tpot_ms.unwrap_or(own.tpot_ms),
        };
        let launches = store.launches(run.id, tree).await?;
        // A launch that was tried again gives way to its last try, and one that was disturbed says nothing.
        let timed: BTreeMap<_, _> = launches
            .iter()
            .filter(|launch| launch.phase == Phase::Timed)
            .map(|launch| (launch.block, launch))
            .collect();
        let mut done = vec![0; run.task.workloads.len()];
        for launch in timed
            .values()
            .filter(|launch| launch.cause != Some(Cause::Disturbed))
        {
            for stored in store.rounds(launch.id).await? {
                let at = stored.workload as usize;
                done[at] += u32::from(self.add_round(
                    &name,
                    &run.task.workloads[at],
                    &stored,
                    &launch.telemetry,
                    &limits,
                ));
            }
        }
        let why = launches
            .last()
            .and_then(|launch| launch.error.as_ref())
            .map(|error| format!(" ({error})"))
            .unwrap_or_default();
        for (workload, done) in run.task.workloads.iter().zip(done) {
            let planned = run
                .study
                .as_ref()
                .map_or(timed.len() as u32, |place| place.launches)
                * workload.rounds;
            let case = workload
                .case
                .as_ref()
                .map_or(&workload.name, |case| &case.name);
            self.missing.extend((done < planned).then(|| {
                format!(
                    "{name} {case}: {} of {planned} rounds were not run{why}",
                    planned - done
                )
            }));
        }
        self.arms.push(setting(name, run));
        Ok(())
    }

    /// Says whether the round gave anything.
    fn add_round(
        &mut self,
        arm: &str,
        workload: &WorkloadEntry,
        stored: &StoredRound,
        telemetry: &Telemetry,
        limits: &Limits,
    ) -> bool {
        if workload.prefix_probe.is_some() {
            let probes = probe::read(&String::from_utf8_lossy(&stored.answer), Some(arm));
            return probes.map(|probes| self.probes.extend(probes)).is_ok();
        }
        let (cell, reading) = (cell(arm, workload), &stored.reading);
        let count = |count: &Option<Count>| count.as_ref().map(|count| count.value as u32);
        let from_log = |(name, metric, factor): &(&str, Metric, f64)| {
            Some((name.to_string(), reading.metrics.get(metric)? * factor))
        };
        let mut figures: BTreeMap<_, _> = FROM_THE_LOG.iter().filter_map(from_log).collect();
        let (requests, errors): (_, Vec<_>) = match Requests::read(&stored.answer) {
            Some(found) => {
                figures.extend(found.figures(limits));
                (
                    found.sent() as u32,
                    found
                        .failures()
                        .map(|(at, error)| format!("request {at}: {error}"))
                        .collect(),
                )
            }
            None => {
                let completed = count(&reading.successful_requests).unwrap_or(0);
                let due = Expected::from_command(workload.kind, &workload.command)
                    .requests
                    .unwrap_or(0) as u32;
                let sent =
                    due.max(completed.saturating_add(count(&reading.failed_requests).unwrap_or(0)));
                (
                    sent,
                    vec![
                        "the client's log counts it as lost".into();
                        (sent - completed).min(100_000) as usize
                    ],
                )
            }
        };
        if figures.is_empty() && reading.successful_requests.is_none() {
            return false;
        }
        let failed = errors.len() as u32;
        // Lost tokens fail no request, and are seen only against the command.
        let shortfall = workload
            .parse(&stored.log)
            .failure
            .filter(|_| failed == 0)
            .map(|failure| failure.error);
        let listed = |error| FailedRequest {
            engine: arm.into(),
            case: cell.case.clone(),
            error,
        };
        self.failed_requests
            .extend(errors.into_iter().chain(shortfall).map(listed));
        let of_gpus = [
            ("gpu_power_w", stored.power_w),
            (
                "tokens_per_joule",
                figures
                    .get("output_tok_s")
                    .zip(stored.power_w.filter(|power| *power > 0.0))
                    .map(|(rate, power)| rate / power),
            ),
            (
                "gpu_utilisation_percent",
                telemetry.gpu_utilisation_percent.map(|spread| spread.avg),
            ),
            (
                "gpu_temperature_max_c",
                telemetry.gpu_temperature_c.map(|spread| spread.max),
            ),
        ];
        figures.extend(
            of_gpus
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?))),
        );
        self.rounds.push(Round {
            cell,
            requests,
            completed: requests - failed,
            failed,
            figures,
        });
        true
    }
}

fn cell(arm: &str, workload: &WorkloadEntry) -> Cell {
    let plain = Cell {
        engine: arm.into(),
        stage: workload.name.clone(),
        case: workload.name.clone(),
        ..Cell::default()
    };
    let Some(case) = workload.case.clone() else {
        return plain;
    };
    Cell {
        stage: case.stage,
        case: case.name,
        concurrency: case.concurrency,
        input_len: case.input_len,
        output_len: case.output_len,
        ..plain
    }
}

fn setting(name: String, StoredRun { task, hardware, .. }: &StoredRun) -> Setting {
    let Task {
        profile,
        engine_module,
        server,
        ..
    } = task;
    let server = server.as_ref().map_or("", |server| &server.command);
    let option = |name| CommandLine::new(server).value(name).map(String::from);
    let named = ["sglang", "vllm"]
        .into_iter()
        .find(|engine| server.contains(engine))
        .map(String::from);
    Setting {
        name,
        software: profile.clone().or(named).or(engine_module.clone()),
        model: task.llm_model(),
        gpu: hardware.gpus.first().cloned(),
        gpu_count: Some(hardware.gpus.len() as u32),
        driver: hardware.driver.clone(),
        precision: option("--dtype"),
        quantization: option("--quantization"),
        context_window: option("--max-model-len")
            .or(option("--context-length"))
            .and_then(|length| length.parse().ok()),
    }
}
