//! One row a sample: the published data set's 32 columns, then evalk's own.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};
use strum::VariantArray;

use crate::error::Result;
use crate::executor::ExecutorKind;
use crate::git::TreeId;
use crate::metric::{Kind, Metric, Metrics};
use crate::outcome::{Cause, Flag, Status};
use crate::patch::Repairs;
use crate::reach::Reach;
use crate::samples::Agent;
use crate::store::{RunId, Store, StoredRun, StoredSample};
use crate::verdict::{Judge, Reason, Rule, Sitting, Verdict, VsHuman};

/// The order of the fields is the order of the columns, which other programs rely on. Add only at the end.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub item_id: String,
    pub sample_index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    pub human_commit: String,
    pub parent_commit: String,
    pub benchmark_mode: &'static str,
    pub perf_command: String,
    pub llm_model: Option<String>,
    pub status: Status,
    pub error: Option<String>,
    pub benchmark_type: Kind,
    pub duration_s: f64,
    #[serde(flatten, serialize_with = "as_columns")]
    pub metrics: Metrics,
    pub timestamp: String,

    pub task_id: String,
    pub cause: Option<Cause>,
    pub verdict: Option<Verdict>,
    pub reason: Option<Reason>,
    pub speedup: Option<f64>,
    pub speedup_low: Option<f64>,
    pub speedup_high: Option<f64>,
    pub vs_human: Option<VsHuman>,
    pub launches: usize,
    pub flags: BTreeSet<Flag>,

    pub reach: Option<Reach>,
    /// The changed functions that the workloads executed.
    pub reached_functions: BTreeSet<String>,
    pub speedup_over_human: Option<f64>,
    #[serde(flatten)]
    pub references: References,
    pub repairs: Repairs,
    pub patch_sha256: String,
    pub tree: Option<TreeId>,
    pub image: Option<String>,
    pub server_command: Option<String>,
    pub model_revisions: Vec<String>,
    pub executor: ExecutorKind,
    pub cpu: String,
    pub gpu: Option<String>,
    pub gpu_count: usize,
    pub gpu_driver: Option<String>,
    pub run_id: RunId,
    pub evalk_version: String,
}

/// The parent and the human in the sample's own sitting.
#[derive(Clone, Debug, Serialize)]
pub struct References {
    pub metric: Metric,
    pub parent_value: Option<f64>,
    pub human_value: Option<f64>,
    pub human_speedup: Option<f64>,
    pub human_speedup_low: Option<f64>,
    pub human_speedup_high: Option<f64>,
    pub human_reach: Option<Reach>,
    /// `None` if the parent was not measured.
    pub task_can_judge: Option<bool>,
}

impl References {
    pub fn new(sitting: &Sitting, judge: &Judge) -> Self {
        let metric = sitting.task.primary().metric();
        let (parent_value, human) = (sitting.medians(&sitting.parent).remove(&metric), judge.speedup(&sitting.human));
        let (human_speedup_low, human_speedup_high) = human.and_then(|speedup| speedup.interval).unzip();
        Self {
            metric,
            parent_value,
            human_value: sitting.medians(&sitting.human).remove(&metric),
            human_speedup: human.map(|speedup| speedup.estimate),
            human_speedup_low,
            human_speedup_high,
            human_reach: sitting.of(&sitting.human).trace.as_ref().map(|trace| trace.reach),
            task_can_judge: parent_value.map(|_| judge.task_can_judge()),
        }
    }
}

/// Judges samples, which must be in order of their runs. The rows come by task, agent and index.
pub async fn rows(store: &Store, samples: &[StoredSample], rule: Rule) -> Result<Vec<Row>> {
    let mut rows = Vec::with_capacity(samples.len());
    for of_one_run in samples.chunk_by(|a, b| a.run_id == b.run_id) {
        let run = store.run(of_one_run[0].run_id).await?;
        let sitting = store.sitting(&run).await?;
        let judge = Judge::new(&sitting, rule);
        let references = References::new(&sitting, &judge);
        rows.extend(of_one_run.iter().map(|sample| row(sample.clone(), &run, &sitting, &judge, references.clone())));
    }
    rows.sort_by(|a, b| (&a.task_id, &a.agent, a.sample_index).cmp(&(&b.task_id, &b.agent, b.sample_index)));
    Ok(rows)
}

fn row(sample: StoredSample, run: &StoredRun, sitting: &Sitting, judge: &Judge, references: References) -> Row {
    let (task, workload) = (&run.task, run.task.primary());
    let arm = sample.tree.as_ref().filter(|_| sample.status == Status::Success);
    let judgement = arm.map(|arm| judge.judge(arm));
    let metrics = arm.map(|arm| sitting.medians(arm)).unwrap_or_default();
    let trace = arm.and_then(|arm| sitting.of(arm).trace.as_ref());
    let failed = |reason| (Some(reason), Some(VsHuman::Failed));
    let (reason, vs_human) = match sample.status {
        Status::Success => (
            judgement.map(|judgement| judgement.reason),
            VsHuman::compare(&metrics, &sitting.medians(&sitting.human), workload.metric()),
        ),
        Status::BenchmarkFailed => failed(Reason::BenchmarkFailed),
        Status::PatchFailed => failed(Reason::PatchFailed),
        Status::EmptyPatch => failed(Reason::EmptyPatch),
        Status::InfraError => (None, None),
    };
    let speedup = judgement.and_then(|judgement| judgement.over_parent);
    let (speedup_low, speedup_high) = speedup.and_then(|speedup| speedup.interval).unzip();
    Row {
        item_id: sample.item_id,
        sample_index: sample.sample_index,
        agent: sample.agent,
        human_commit: task.human_commit.clone(),
        parent_commit: task.parent_commit.clone(),
        benchmark_mode: match workload.kind {
            Kind::Serving => "serving",
            Kind::Latency | Kind::Throughput => "standalone",
            Kind::PrefixCaching => "prefix_caching",
        },
        perf_command: workload.command.clone(),
        llm_model: task.llm_model(),
        status: sample.status,
        error: sample.error,
        benchmark_type: workload.kind,
        duration_s: sample.duration_s,
        metrics,
        timestamp: sample.recorded_at,
        task_id: sample.task_id,
        cause: sample.cause,
        verdict: reason.map(Reason::verdict),
        reason,
        speedup: speedup.map(|speedup| speedup.estimate),
        speedup_low,
        speedup_high,
        vs_human,
        launches: arm.map_or(0, |arm| sitting.of(arm).timed.len()),
        flags: sample
            .flags
            .into_iter()
            .chain((arm.is_some() && !sitting.is_checked()).then_some(Flag::Unchecked))
            .collect(),
        reach: trace.map(|trace| trace.reach),
        reached_functions: trace.map(|trace| trace.executed.clone()).unwrap_or_default(),
        speedup_over_human: judgement.and_then(|judgement| judgement.over_human),
        references,
        repairs: sample.repairs,
        patch_sha256: sample.patch,
        tree: sample.tree,
        image: sample.image,
        server_command: task.server.as_ref().map(|server| server.command.clone()),
        model_revisions: run.models.clone(),
        executor: run.executor,
        cpu: run.hardware.cpu.clone(),
        gpu: run.hardware.gpus.first().cloned(),
        gpu_count: run.hardware.gpus.len(),
        gpu_driver: run.hardware.driver.clone(),
        run_id: run.id,
        evalk_version: run.evalk_version.clone(),
    }
}

fn as_columns<S: Serializer>(metrics: &Metrics, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(Metric::VARIANTS.iter().map(|metric| (metric, metrics.get(metric))))
}

impl Row {
    pub fn label(&self) -> String {
        self.agent.sample_label(self.sample_index)
    }

    /// Whether the sample ran, and nothing shows that it gave wrong answers or a false time.
    pub fn is_correct(&self) -> bool {
        self.status == Status::Success && !matches!(self.reason, Some(Reason::Incorrect | Reason::ClockMismatch))
    }
}
