//! From a benchmark's output to a verdict.

use std::collections::BTreeMap;
use std::convert::identity;
use std::fmt::{Debug, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use clap::{Args, FromArgMatches, ValueEnum};
use evalk::error::{self, Error, HubError};
use evalk::executor::Finished;
use evalk::git::TreeId;
use evalk::metric::{Kind, Metric, Metrics};
use evalk::observation::{Launch, Phase, Role, Step};
use evalk::outcome::{Cause, Failure, Flag, Status};
use evalk::parse::{self, Count, Expected, Limits, Lines, Parsed, Reading, Requests};
use evalk::reach::{Reach, Trace};
use evalk::slot::Telemetry;
use evalk::task::Task;
use evalk::verdict::{
    self, Answer, Approach, Evidence, Judge, Judgement, Next, Quadrant, Reason, Round, Rule,
    Sitting, Speedup, Target, Validation, Verdict, VsHuman,
};
use hf_hub::HFError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::{ParseError, VariantArray};

use crate::SqlValue;

// evalk::error

variants! {
    Error {
        Unreadable { path: PathBuf, problem: String },
        Unwritable { path: PathBuf, source: io::Error },
        BadTask { path: PathBuf, problem: String },
        BadFile { path: PathBuf, kind: &'static str, problem: String },
        UnusableTask { task: String, problem: String },
        BadPatches { path: PathBuf, problem: String },
        Hub { what: String, error: HubError },
        Publish { repo: String, error: HubError },
        Unlabelled(a: String),
        WrongImage { image: String, problem: String },
        Usage { problem: String, hint: String },
        BadRepository { repo: String, problem: String },
        UnknownCommit { repo: String, revision: String },
        NoDocker(a: String),
        TooFewGpus { needed: usize, offered: usize },
        BadDatabase { path: PathBuf, problem: String },
        NewerDatabase(a: PathBuf),
        Database(a: sqlx::Error),
        Git(a: git2::Error),
        Slurm(a: String),
        Incomplete(a: String),
        Unvalidated(a: String),
        NotReady(a: String),
        Interrupted,
    }
    HubError {
        Denied(a: u16),
        NotFound,
        Unreachable(a: String),
        RateLimited(a: Option<Duration>),
        Moved,
        Other(a: String),
    }
}

implements! {
    Error: Debug, Display, std::error::Error, From<git2::Error>, From<sqlx::Error>, Send, Sync;
    HubError: Debug, Display, std::error::Error, From<io::Error>, From<HFError>, Send, Sync;
}

const _: fn(error::Result<u8>) -> Result<u8, Error> = identity;
const _: fn(error::Result<u8, String>) -> Result<u8, String> = identity;
const _: fn(&Error) -> &str = Error::hint;
const _: fn(&Error) -> u8 = Error::exit_code;
const _: fn(&dyn std::error::Error) -> String = error::root_cause;

fn error_writing(path: &Path) -> impl Fn(io::Error) -> Error + '_ {
    Error::writing(path)
}

// evalk::metric

variants! {
    Kind { Serving, Latency, Throughput, PrefixCaching }
    Metric {
        TtftMeanMs,
        TtftMedianMs,
        TtftP99Ms,
        TpotMeanMs,
        TpotMedianMs,
        TpotP99Ms,
        ItlMeanMs,
        ItlMedianMs,
        ItlP99Ms,
        RequestThroughputReqS,
        OutputTokenThroughputTokS,
        TotalTokenThroughputTokS,
        LatencyAvgMs,
        LatencyP50Ms,
        LatencyP99Ms,
        ThroughputTokS,
        ElapsedTimeS,
        InputThroughputTokS,
    }
}

implements! {
    Kind: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, ValueEnum, Send, Sync;
    Metric: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Display, FromStr<Err = ParseError>,
        Serialize, TryFrom<&'static str, Error = ParseError>, VariantArray, Send, Sync;
}

const _: fn(Metrics) -> BTreeMap<Metric, f64> = identity;
const _: fn(Kind) -> Metric = Kind::default_metric;
const _: fn(Metric) -> bool = Metric::higher_is_better;
const _: fn(Metric, f64) -> f64 = Metric::log_performance;

// evalk::observation

fields! {
    Launch {
        phase: Phase,
        block: u32,
        started_at: String,
        duration_s: f64,
        steps: Vec<Step>,
        trace: Option<Trace>,
        telemetry: Telemetry,
        failure: Option<Failure>,
    }
    Step {
        role: Role,
        command: String,
        started_s: f64,
        finished: Finished,
        power_w: Option<f64>,
        round: Option<(usize, Reading)>,
    }
}

variants! {
    Phase { Build, Untimed, Timed, Control }
    Role { Build, Import, Server, Round, Reset, Result, Trace, Check }
}

implements! {
    Launch: Clone, Debug, Send, Sync;
    Phase: Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, SqlValue, Send, Sync;
    Role: Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, SqlValue, Send, Sync;
    Step: Clone, Debug, Send, Sync;
}

const _: fn(Phase, u32) -> String = Phase::describe;

// evalk::outcome

fields! {
    Failure { cause: Cause, error: String }
}

variants! {
    Cause {
        DoesNotApply,
        NoChange,
        NeedsRebuild,
        BuildFailed,
        WrongEngine,
        SyntaxError,
        MissingModule,
        BadArguments,
        Oom,
        ServerCrashed,
        Crashed,
        Timeout,
        RequestsFailed,
        NoMetrics,
        ForgedResult,
        CheckFailed,
        GatedModel,
        DownloadFailed,
        DiskFull,
        ImageUnavailable,
        WrongImage,
        ExecutorFailed,
        RunnerLost,
        ExecutorLost,
        HostDiskFull,
        GpuBusy,
        Disturbed,
    }
    Flag {
        Repaired,
        AliasMatch,
        ProtectedEdit,
        Unchecked,
        ImportUnverified,
        NotIsolated,
        Demo,
        Imported,
        ContradictsCommand,
    }
    Status { Success, BenchmarkFailed, PatchFailed, EmptyPatch, InfraError }
}

implements! {
    Cause: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Display, Serialize, SqlValue, Send,
        Sync;
    Failure: Clone, Debug, PartialEq, Eq, Serialize, Send, Sync;
    Flag: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Display, Serialize, Send, Sync;
    Status: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Display, Serialize, SqlValue, Send,
        Sync;
}

const _: fn(Cause) -> bool = Cause::is_the_hosts;
const _: fn(Cause) -> bool = Cause::holds_up_everything;
const _: fn(Cause) -> u32 = Cause::retries;
const _: fn(&Failure, &str) -> Failure = Failure::within;

fn failure_new(cause: Cause, error: impl AsRef<str>) -> Failure {
    Failure::new(cause, error)
}

// evalk::parse

fields! {
    Count { value: u64, line: String }
    Expected { requests: Option<u64>, tokens: Option<u64>, metric: Option<Metric> }
    Limits { ttft_s: Vec<f64>, tpot_ms: f64 }
    Parsed { reading: Reading, failure: Option<Failure> }
    Reading {
        metrics: Metrics,
        successful_requests: Option<Count>,
        failed_requests: Option<Count>,
        generated_tokens: Option<Count>,
        results: usize,
    }
}

implements! {
    Count: Clone, Debug, PartialEq, Eq, DeserializeOwned, Serialize, Send, Sync;
    Expected: Clone, Debug, Default, PartialEq, Send, Sync;
    Limits: Clone, Debug, Default, DeserializeOwned, Serialize, Send, Sync;
    Lines: Send, Sync;
    Parsed: Clone, Debug, PartialEq, Send, Sync;
    Reading: Clone, Debug, Default, PartialEq, DeserializeOwned, Serialize, Send, Sync;
    Requests: Debug, DeserializeOwned, Send, Sync;
}

const _: fn(Kind, &str) -> Expected = Expected::from_command;
const _: fn(Kind, &str, &Reading) -> Expected = Expected::from_parent;
const _: fn(&Expected, &Reading) -> Option<Failure> = Expected::shortfall;
const _: fn(&[u8]) -> Lines = Lines::new;
const _: fn(&Lines) -> &str = Lines::text;
const _: fn(&[u8]) -> Option<Requests> = Requests::read;
const _: fn(&Requests) -> usize = Requests::sent;
const _: fn(&Requests, &Limits) -> BTreeMap<String, f64> = Requests::figures;
const _: fn(&Lines) -> Option<Failure> = parse::diagnose;
const _: fn(&Lines) -> String = parse::last_words;
const _: fn(Kind, &[u8], &Expected) -> Parsed = parse::parse;

fn lines_iter(this: &Lines) -> impl DoubleEndedIterator<Item = &str> {
    Lines::iter(this)
}

fn requests_failures(this: &Requests) -> impl Iterator<Item = (usize, String)> {
    Requests::failures(this)
}

// evalk::verdict

fields! {
    Answer { exited_well: bool, output: Vec<u8> }
    Evidence { answer: Option<Answer>, trace: Option<Trace>, timed: BTreeMap<u32, Vec<Round>> }
    Judgement { reason: Reason, over_parent: Option<Speedup>, over_human: Option<f64>, next: Next }
    Round { reading: Reading, wall_s: f64, power_w: Option<f64> }
    Rule { human_share: f64, false_pass_rate: f64, allowed_loss: f64 }
    Sitting { task: Task, parent: TreeId, human: TreeId, max_launches: u32, arms: BTreeMap<TreeId, Evidence> }
    Speedup { estimate: f64, interval: Option<(f64, f64)> }
    Validation {
        task_id: String,
        can_judge: bool,
        parent_runs: bool,
        human_runs: bool,
        human_is_correct: Option<bool>,
        reach: Option<Reach>,
        metric: Metric,
        speedup: Option<f64>,
        speedup_low: Option<f64>,
        speedup_high: Option<f64>,
        noise: Option<f64>,
        launches: usize,
        launches_needed: Option<usize>,
    }
}

variants! {
    Approach { SimilarApproach, ValidAlternative, PartialSolution, Ineffective, Other }
    Next { Nothing, Launch, References }
    Quadrant { Q1, Q2, Q3, Q4 }
    Reason {
        ReachesHuman,
        Incorrect,
        Slower,
        NotFaster,
        BelowHuman,
        Regression,
        ClockMismatch,
        TooClose,
        TaskCannotJudge,
        HumanFailed,
        BenchmarkFailed,
        PatchFailed,
        EmptyPatch,
    }
    Target { SameTarget, RelatedTarget, DifferentTarget, NoOptimization }
    Verdict { Pass, Fail, Inconclusive }
    VsHuman { Beats, Similar, Worse, Failed }
}

implements! {
    Answer: Clone, Debug, PartialEq, Eq, Send, Sync;
    Approach: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, SqlValue, VariantArray, Send,
        Sync;
    Evidence: Clone, Debug, Default, Send, Sync;
    Judge<'static>: Send;
    Judgement: Clone, Copy, Debug, PartialEq, Send, Sync;
    Next: Clone, Copy, Debug, PartialEq, Eq, Send, Sync;
    Quadrant: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Serialize, VariantArray, Send, Sync;
    Reason: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Display, Serialize, Send, Sync;
    Round: Clone, Debug, Default, Send, Sync;
    Rule: Clone, Copy, Debug, PartialEq, Args, DeserializeOwned, FromArgMatches, Serialize, Send, Sync;
    Sitting: Clone, Debug, Send, Sync;
    Speedup: Clone, Copy, Debug, PartialEq, Send, Sync;
    Target: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, SqlValue, VariantArray, Send, Sync;
    Validation: Debug, Serialize, Send, Sync;
    Verdict: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, Send, Sync;
    VsHuman: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, Send, Sync;
}

const _: usize = verdict::MIN_LAUNCHES;
const _: Rule = Rule::DEFAULT;
const _: fn(Target, VsHuman) -> Quadrant = Quadrant::new;
const _: fn(Reason) -> Verdict = Reason::verdict;
const _: fn(Vec<Round>) -> Round = Round::combine;
const _: fn(&Round) -> Option<f64> = Round::tokens_per_joule;
const _: fn(&Sitting, &TreeId) -> bool = Sitting::is_correct;
const _: fn(&Sitting) -> bool = Sitting::is_checked;
const _: for<'a> fn(&'a Sitting, &TreeId) -> &'a Evidence = Sitting::of;
const _: fn(&Sitting, &TreeId) -> Metrics = Sitting::medians;
const _: fn(&Sitting, &Judge<'_>) -> Validation = Validation::new;
const _: fn(VsHuman) -> bool = VsHuman::keeps_up;
const _: fn(&Metrics, &Metrics, Metric) -> Option<VsHuman> = VsHuman::compare;
const _: fn(f64) -> VsHuman = VsHuman::from_percent;

fn judge_new<'s>(sitting: &'s Sitting, rule: Rule) -> Judge<'s> {
    Judge::new(sitting, rule)
}

fn judge_task_can_judge<'s>(this: &Judge<'s>) -> bool {
    Judge::task_can_judge(this)
}

fn judge_noise<'s>(this: &Judge<'s>) -> Option<f64> {
    Judge::noise(this)
}

fn judge_speedup<'s>(this: &Judge<'s>, arm: &TreeId) -> Option<Speedup> {
    Judge::speedup(this, arm)
}

fn judge_launches_needed<'s>(this: &Judge<'s>) -> Option<usize> {
    Judge::launches_needed(this)
}

fn judge_human_gain_may_show<'s>(this: &Judge<'s>) -> bool {
    Judge::human_gain_may_show(this)
}

fn judge_judge<'s>(this: &Judge<'s>, arm: &TreeId) -> Judgement {
    Judge::judge(this, arm)
}

fn sitting_primary_rounds<'this>(
    this: &'this Sitting,
    arm: &TreeId,
) -> impl Iterator<Item = &'this Round> {
    Sitting::primary_rounds(this, arm)
}

fn verdict_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    verdict::median(values)
}
