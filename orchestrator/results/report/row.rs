//! One row a sample: the published data set's 32 columns, then evalk's own.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Map;
use strum::VariantArray;

use super::RowFlag;
use crate::analysis::verdict::{
    Approach, Judge, Quadrant, Reason, Round, Rule, Sitting, Target, Verdict, VsHuman, median,
};
use crate::foundation::error::Result;
use crate::foundation::metric::{Kind, Metric, Metrics};
use crate::foundation::outcome::{Cause, Flag, Status};
use crate::host::executor::ExecutorKind;
use crate::input::samples::Agent;
use crate::storage::{RunId, Store, StoredLabel, StoredRun, StoredSample};
use crate::trees::git::TreeId;
use crate::trees::overlap::Overlap;
use crate::trees::patch::Repairs;
use crate::trees::reach::Reach;

/// The order of the fields is the order of the columns, which other programs rely on. Add only at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub item_id: String,
    pub sample_index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    pub human_commit: String,
    pub parent_commit: String,
    pub benchmark_mode: Option<String>,
    pub perf_command: String,
    pub llm_model: Option<String>,
    pub status: Status,
    pub error: Option<String>,
    pub benchmark_type: Option<Kind>,
    pub duration_s: Option<f64>,
    #[serde(
        flatten,
        serialize_with = "as_columns",
        deserialize_with = "from_columns"
    )]
    pub metrics: Metrics,
    pub timestamp: Option<String>,

    pub task_id: String,
    pub cause: Option<Cause>,
    pub verdict: Option<Verdict>,
    pub reason: Option<Reason>,
    pub speedup: Option<f64>,
    pub speedup_low: Option<f64>,
    pub speedup_high: Option<f64>,
    pub vs_human: Option<VsHuman>,
    pub launches: usize,
    pub(crate) flags: BTreeSet<RowFlag>,

    pub reach: Option<Reach>,
    /// The changed functions that the workloads executed.
    pub reached_functions: BTreeSet<String>,
    pub speedup_over_human: Option<f64>,
    #[serde(flatten)]
    pub references: References,
    pub repairs: Repairs,
    pub patch_sha256: Option<String>,
    pub tree: Option<TreeId>,
    pub image: Option<String>,
    pub server_command: Option<String>,
    pub model_revisions: Vec<String>,
    pub executor: Option<ExecutorKind>,
    pub cpu: Option<String>,
    pub gpu: Option<String>,
    pub gpu_count: Option<usize>,
    pub gpu_driver: Option<String>,
    pub run_id: Option<RunId>,
    pub evalk_version: Option<String>,

    pub gpu_power_w: Option<f64>,
    pub tokens_per_joule: Option<f64>,
    #[serde(flatten)]
    pub overlap: Overlap,
    pub target: Option<Target>,
    pub approach: Option<Approach>,
    pub labelled_by: Option<String>,
    pub quadrant: Option<Quadrant>,

    /// The primary workload's name. A row from elsewhere may have none of these three.
    pub workload: Option<String>,
    pub focused: Option<bool>,
    /// The key of the task's own files.
    pub task_files: Option<String>,

    /// Its launches are in this store. An imported row's are not, and its verdict cannot be worked out again.
    #[serde(skip)]
    pub is_local: bool,
}

/// The parent and the human in the sample's own sitting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct References {
    pub metric: Option<Metric>,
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
        let (parent_value, human) = (
            sitting.medians(&sitting.parent).remove(&metric),
            judge.speedup(&sitting.human),
        );
        let (human_speedup_low, human_speedup_high) =
            human.and_then(|speedup| speedup.interval).unzip();
        Self {
            metric: Some(metric),
            parent_value,
            human_value: sitting.medians(&sitting.human).remove(&metric),
            human_speedup: human.map(|speedup| speedup.estimate),
            human_speedup_low,
            human_speedup_high,
            human_reach: sitting
                .of(&sitting.human)
                .trace
                .as_ref()
                .map(|trace| trace.reach),
            task_can_judge: parent_value.map(|_| judge.task_can_judge()),
        }
    }
}

/// Judges samples, which must be in order of their runs. The rows come by task, agent and index.
pub async fn rows(store: &Store, samples: Vec<StoredSample>, rule: Rule) -> Result<Vec<Row>> {
    let (mut rows, labels) = (Vec::with_capacity(samples.len()), store.labels().await?);
    let mut samples = samples.into_iter().peekable();
    while let Some(first) = samples.peek() {
        let run = store.run(first.run_id).await?;
        let sitting = store.sitting(&run).await?;
        let judge = Judge::new(&sitting, rule);
        let references = References::new(&sitting, &judge);
        let differences = store.differences(run.id).await?;
        let caveats = store.caveats(run.id).await?;
        let task_files = run.task.own_files_key();
        while let Some(sample) = samples.next_if(|sample| sample.run_id == run.id) {
            let label = labels.get(&(sample.patch.clone(), run.human_tree.clone()));
            let mut row = row(sample, &run, &sitting, &judge, references.clone(), label);
            row.task_files = task_files.clone();
            if let Some(tree) = &row.tree {
                row.flags.extend(
                    caveats
                        .get(tree)
                        .into_iter()
                        .flatten()
                        .copied()
                        .map(RowFlag::Caveat),
                );
                if row.reason == Some(Reason::Incorrect) {
                    row.error = differences.get(tree).cloned();
                }
            }
            rows.push(row);
        }
    }
    Row::sort(&mut rows);
    Ok(rows)
}

fn row(
    sample: StoredSample,
    run: &StoredRun,
    sitting: &Sitting,
    judge: &Judge,
    references: References,
    label: Option<&StoredLabel>,
) -> Row {
    let (task, workload) = (&run.task, run.task.primary());
    let arm = sample
        .tree
        .as_ref()
        .filter(|_| sample.status == Status::Success);
    let judgement = arm.map(|arm| judge.judge(arm));
    let metrics = arm.map(|arm| sitting.medians(arm)).unwrap_or_default();
    let trace = arm.and_then(|arm| sitting.of(arm).trace.as_ref());
    let failed = |reason| (Some(reason), Some(VsHuman::Failed));
    let (reason, vs_human) = match sample.status {
        Status::Success => (
            judgement.map(|judgement| judgement.reason),
            VsHuman::compare(
                &metrics,
                &sitting.medians(&sitting.human),
                workload.metric(),
            ),
        ),
        Status::BenchmarkFailed => failed(Reason::BenchmarkFailed),
        Status::PatchFailed => failed(Reason::PatchFailed),
        Status::EmptyPatch => failed(Reason::EmptyPatch),
        Status::InfraError => (None, None),
    };
    let speedup = judgement.and_then(|judgement| judgement.over_parent);
    let (speedup_low, speedup_high) = speedup.and_then(|speedup| speedup.interval).unzip();
    let mode = match workload.kind {
        Kind::Serving => "serving",
        Kind::Latency | Kind::Throughput => "standalone",
        Kind::PrefixCaching => "prefix_caching",
    };
    let typical =
        |figure: fn(&Round) -> Option<f64>| median(sitting.primary_rounds(arm?).filter_map(figure));
    let (gpu_power_w, tokens_per_joule) = (
        typical(|round| round.power_w),
        typical(Round::tokens_per_joule),
    );
    Row {
        item_id: sample.item_id,
        sample_index: sample.sample_index,
        agent: sample.agent,
        human_commit: task.human_commit.clone(),
        parent_commit: task.parent_commit.clone(),
        benchmark_mode: Some(mode.into()),
        perf_command: workload.script.clone().unwrap_or(workload.command.clone()),
        llm_model: task.llm_model(),
        status: sample.status,
        error: sample.error,
        benchmark_type: Some(workload.kind),
        duration_s: Some(sample.duration_s),
        metrics,
        timestamp: Some(sample.recorded_at),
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
            .map(RowFlag::Flag)
            .collect(),
        reach: trace.map(|trace| trace.reach),
        reached_functions: trace
            .map(|trace| trace.executed.clone())
            .unwrap_or_default(),
        speedup_over_human: judgement.and_then(|judgement| judgement.over_human),
        references,
        repairs: sample.repairs,
        patch_sha256: Some(sample.patch),
        tree: sample.tree,
        image: sample.image,
        server_command: task.server.as_ref().map(|server| server.command.clone()),
        model_revisions: run.models.clone(),
        executor: Some(run.executor),
        cpu: Some(run.hardware.cpu.clone()),
        gpu: run.hardware.gpus.first().cloned(),
        gpu_count: Some(run.hardware.gpus.len()),
        gpu_driver: run.hardware.driver.clone(),
        run_id: Some(run.id),
        evalk_version: Some(run.evalk_version.clone()),
        gpu_power_w,
        tokens_per_joule,
        overlap: sample.overlap.unwrap_or_default(),
        target: label.map(|label| label.target),
        approach: label.map(|label| label.approach),
        labelled_by: label.map(|label| label.model.clone()),
        quadrant: label
            .zip(vs_human)
            .map(|(label, result)| Quadrant::new(label.target, result)),
        workload: Some(workload.name.clone()),
        focused: Some(task.is_focused()),
        task_files: None,
        is_local: true,
    }
}

pub fn as_columns<S: Serializer>(metrics: &Metrics, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        Metric::VARIANTS
            .iter()
            .map(|metric| (metric, metrics.get(metric))),
    )
}

pub fn from_columns<'de, D: Deserializer<'de>>(input: D) -> Result<Metrics, D::Error> {
    let columns = Map::deserialize(input)?;
    Ok(columns
        .iter()
        .filter_map(|(name, value)| Some((name.parse().ok()?, value.as_f64()?)))
        .collect())
}

impl Row {
    /// What makes two rows results for the same sample.
    pub fn sample_key(&self) -> String {
        let key = crate::foundation::digest::key(&(
            &self.item_id,
            &self.human_commit,
            &self.agent,
            self.sample_index,
        ));
        if self.is_focused() {
            key + "-focused"
        } else {
            key
        }
    }

    /// Whether a script measured it. Such rows are never scored together with the others.
    pub fn is_focused(&self) -> bool {
        self.focused == Some(true)
    }

    pub fn has_flag(&self, flag: Flag) -> bool {
        self.flags.contains(&RowFlag::Flag(flag))
    }

    /// The task's id, with the workload's name if it is a script.
    pub fn task_label(&self) -> String {
        match &self.workload {
            Some(workload) if self.is_focused() => format!("{} ({workload})", self.task_id),
            _ => self.task_id.clone(),
        }
    }

    pub fn sort(rows: &mut [Self]) {
        rows.sort_unstable_by(|a, b| a.place().cmp(&b.place()));
    }

    fn place(&self) -> impl Ord {
        (
            &self.task_id,
            self.is_focused(),
            &self.agent,
            self.sample_index,
            &self.item_id,
            &self.human_commit,
        )
    }

    pub fn hardware(&self) -> String {
        let gpus = self
            .gpu
            .as_ref()
            .map(|gpu| format!("{} x {gpu}", self.gpu_count.unwrap_or(1)));
        let driver = self
            .gpu_driver
            .as_ref()
            .map(|driver| format!("driver {driver}"));
        let parts: Vec<_> = [gpus, driver, self.cpu.clone()]
            .into_iter()
            .flatten()
            .collect();
        if parts.is_empty() {
            "not recorded".into()
        } else {
            parts.join(", ")
        }
    }

    pub fn is_unjudged(&self) -> bool {
        self.status == Status::InfraError
    }

    pub fn label(&self) -> String {
        self.agent.sample_label(self.sample_index)
    }

    /// Whether the sample ran, and nothing shows that it gave wrong answers or a false time.
    pub fn is_correct(&self) -> bool {
        self.status == Status::Success
            && !matches!(self.reason, Some(Reason::Incorrect | Reason::ClockMismatch))
    }
}
