//! Rows, summaries and the text made from them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};

use clap::{Args, FromArgMatches};
use evalk::error::Error;
use evalk::evaluate::Preview;
use evalk::executor::ExecutorKind;
use evalk::git::TreeId;
use evalk::mask::Mask;
use evalk::metric::{Kind, Metrics};
use evalk::outcome::{Cause, Flag, Status};
use evalk::overlap::Overlap;
use evalk::patch::Repairs;
use evalk::reach::Reach;
use evalk::report::{
    self, AgentSummary, Comparison, Demo, Filter, Report, Row, Style, TaskSummary,
};
use evalk::samples::{Agent, AgentFilter};
use evalk::store::{RunId, Store, StoredRun, StoredSample, Unfinished};
use evalk::study::Studies;
use evalk::sweep::{Forecast, Snapshot};
use evalk::task::Task;
use evalk::verdict::{Approach, Quadrant, Reason, Rule, Target, Validation, Verdict, VsHuman};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::send;

// evalk::report

fields! {
    AgentSummary {
        agent: Agent,
        pass_at: BTreeMap<usize, f64>,
        pass_at_interval: BTreeMap<usize, (f64, f64)>,
        pass_at_judgeable: BTreeMap<usize, f64>,
        pass_at_common: BTreeMap<usize, f64>,
        pass_at_without_empty: BTreeMap<usize, f64>,
        left_out: BTreeMap<usize, Vec<String>>,
        tasks: usize,
        counts: _,
        empty_share: Option<f64>,
        hard_success_rate: Option<f64>,
        opt_at: BTreeMap<usize, f64>,
        speedup_ratio: Option<f64>,
        overlap: Overlap,
        quadrants: BTreeMap<Quadrant, usize>,
        labelled_by: BTreeSet<String>,
    }
    Comparison {
        agents: [Agent; 2],
        k: usize,
        tasks: Vec<_>,
        pass_at_k: [f64; 2],
        difference: f64,
        interval: Option<(f64, f64)>,
        p_value: f64,
        differ: bool,
    }
    Report {
        task_count: usize,
        tasks_that_can_judge: usize,
        agents: Vec<AgentSummary>,
        tasks: Vec<TaskSummary>,
        common_tasks: Vec<String>,
        chance_pass_at: BTreeMap<usize, f64>,
        rule: Rule,
        shown: Vec<usize>,
        unfinished: Vec<Unfinished>,
    }
    Row {
        item_id: String,
        sample_index: u32,
        agent: Agent,
        human_commit: String,
        parent_commit: String,
        benchmark_mode: Option<String>,
        perf_command: String,
        llm_model: Option<String>,
        status: Status,
        error: Option<String>,
        benchmark_type: Option<Kind>,
        duration_s: Option<f64>,
        metrics: Metrics,
        timestamp: Option<String>,
        task_id: String,
        cause: Option<Cause>,
        verdict: Option<Verdict>,
        reason: Option<Reason>,
        speedup: Option<f64>,
        speedup_low: Option<f64>,
        speedup_high: Option<f64>,
        vs_human: Option<VsHuman>,
        launches: usize,
        flags: BTreeSet<Flag>,
        reach: Option<Reach>,
        reached_functions: BTreeSet<String>,
        speedup_over_human: Option<f64>,
        references: _,
        repairs: Repairs,
        patch_sha256: Option<String>,
        tree: Option<TreeId>,
        image: Option<String>,
        server_command: Option<String>,
        model_revisions: Vec<String>,
        executor: Option<ExecutorKind>,
        cpu: Option<String>,
        gpu: Option<String>,
        gpu_count: Option<usize>,
        gpu_driver: Option<String>,
        run_id: Option<RunId>,
        evalk_version: Option<String>,
        gpu_power_w: Option<f64>,
        tokens_per_joule: Option<f64>,
        overlap: Overlap,
        target: Option<Target>,
        approach: Option<Approach>,
        labelled_by: Option<String>,
        quadrant: Option<Quadrant>,
        is_local: bool,
    }
    TaskSummary {
        item_id: String,
        task_id: String,
        successful: usize,
        mean_throughput_tok_s: Option<f64>,
        contradiction: Option<String>,
        counts: _,
        references: _,
    }
}

variants! {
    Demo { Keep, LeaveOut }
    Style { Plain, Markdown }
}

implements! {
    AgentSummary: Debug, Serialize, Send, Sync;
    Comparison: Debug, Display, Serialize, Send, Sync;
    Demo: Clone, Copy, PartialEq, Eq, Send, Sync;
    Filter: Default, Args, FromArgMatches, Send, Sync;
    Report: Debug, Serialize, Send, Sync;
    Row: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Style: Clone, Copy, Debug, PartialEq, Eq, Send, Sync;
    TaskSummary: Debug, Serialize, Send, Sync;
}

const _: fn(&[Row], [&AgentFilter; 2], usize) -> Result<Comparison, Error> = Comparison::new;
const _: fn(&Filter) -> bool = Filter::is_empty;
const _: fn(&[Row], Rule, &[usize]) -> Report = Report::new;
const _: fn(&Row) -> String = Row::sample_key;
const _: fn(&mut [Row]) = Row::sort;
const _: fn(&Row) -> String = Row::hardware;
const _: fn(&Row) -> bool = Row::is_unjudged;
const _: fn(&Row) -> String = Row::label;
const _: fn(&Row) -> bool = Row::is_correct;
const _: fn(&Row) -> String = Row::sentence;
const _: fn(Style, &str) -> String = Style::heading;
const _: fn(&Row) -> Option<String> = report::contradiction::find;
const _: fn(&Forecast) -> String = report::describe::forecast;
const _: fn(&Snapshot) -> String = report::describe::outlook;
const _: fn(&Preview, ExecutorKind) -> String = report::describe::preview;
const _: fn(&Snapshot) -> Vec<String> = report::describe::slots;
const _: fn(&Snapshot) -> String = report::describe::sweep;
const _: fn(&Task, ExecutorKind) -> String = report::describe::task;
const _: fn(&Validation) -> String = report::describe::validation;
const _: fn(&Studies) -> Value = report::study::json;
const _: fn(&Studies, Style) -> String = report::study::text;
const _: fn(Option<f64>) -> String = report::table::figure;
const _: fn(&Report, Style) -> String = report::table::leaderboard;
const _: fn(Option<&f64>) -> String = report::table::percent;
const _: fn(&Report, Style) -> String = report::table::report;
const _: fn(&[Row], Style) -> String = report::table::samples;
const _: fn(Option<f64>, Option<(f64, f64)>) -> String = report::table::speedup;
const _: fn(&[Unfinished]) -> Option<String> = report::table::unfinished;

async fn filter_rows(
    this: &Filter,
    store: &Store,
    rule: Rule,
    demo: Demo,
) -> Result<Vec<Row>, Error> {
    send(Filter::rows(this, store, rule, demo)).await
}

async fn filter_samples(
    this: &Filter,
    store: &Store,
    index: Option<u32>,
) -> Result<Vec<StoredSample>, Error> {
    send(Filter::samples(this, store, index)).await
}

async fn filter_latest_runs(this: &Filter, store: &Store) -> Result<Vec<StoredRun>, Error> {
    send(Filter::latest_runs(this, store)).await
}

fn style_table(
    this: Style,
    header: impl IntoIterator<Item = impl Display>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    Style::table(this, header, rows)
}

fn style_notes(this: Style, notes: impl IntoIterator<Item = String>) -> String {
    Style::notes(this, notes)
}

async fn report_html_page(
    report: &Report,
    rows: &[Row],
    studies: &Studies,
    store: &Store,
    mask: &Mask,
) -> Result<String, Error> {
    send(report::html::page(report, rows, studies, store, mask)).await
}

async fn report_rows(
    store: &Store,
    samples: Vec<StoredSample>,
    rule: Rule,
) -> Result<Vec<Row>, Error> {
    send(report::rows(store, samples, rule)).await
}

fn report_table_columns(
    header: impl IntoIterator<Item = impl Display>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    report::table::columns(header, rows)
}

fn report_table_or_nothing(value: Option<impl Display>) -> String {
    report::table::or_nothing(value)
}

fn report_table_paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    report::table::paragraphs(texts)
}
