//! Evaluations, their schedule, and sweeps of many tasks, here or on a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::fs::File;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use evalk::error::Error;
use evalk::evaluate::{
    self, Evaluation, Fate, Plan, PlannedSample, Preview, Provisions, Ready, Settings,
};
use evalk::event::{Event, Listener};
use evalk::executor::{Executor, ExecutorKind};
use evalk::gc::DiskLimits;
use evalk::git::{Network, Repo, TreeId};
use evalk::home::Home;
use evalk::metric::Metric;
use evalk::observation::Phase;
use evalk::outcome::{Failure, Flag, Status};
use evalk::overlap::Overlap;
use evalk::patch::{Changes, Repairs};
use evalk::reach::Trace;
use evalk::samples::Sample;
use evalk::schedule::{self, Conclusion, Lab, Observed, Scheduler};
use evalk::slot::{Hardware, Slot, Split};
use evalk::slurm::{self, Assignment, Cluster, Desk, Job, Options};
use evalk::store::{Store, StudyPlace};
use evalk::study::Design;
use evalk::sweep::{
    self, Done, Forecast, Observer, Order, Snapshot, Stage, Sweep, TaskProgress, Terms,
};
use evalk::task::Task;
use evalk::verdict::{Answer, Round, Rule, Sitting};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::{Outside, send};

// evalk::evaluate

fields! {
    Evaluation<'a, Outside> {
        plan: &'a Plan,
        executor: &'a Outside,
        store: &'a Store,
        hardware: &'a Hardware,
        settings: &'a Settings,
        listener: &'a dyn Listener,
        scratch: &'a Path,
        study: Option<StudyPlace>,
    }
    Plan { task: Task, repo: Repo, parent: TreeId, human: TreeId, samples: Vec<PlannedSample> }
    PlannedSample {
        sample: Sample,
        tree: Option<TreeId>,
        repairs: Repairs,
        flags: BTreeSet<Flag>,
        overlap: Option<Overlap>,
        fate: Fate,
    }
    Preview { task: Task, patches_were_tried: bool, samples: Vec<_>, launches: _ }
    Settings { max_launches: u32, seed: Option<u32>, allow_disturbed: bool, remeasure: bool, is_demo: bool, rule: Rule }
}

variants! {
    Fate { Measure, Settled(a: Status, b: Failure) }
}

implements! {
    Fate: Clone, Debug, PartialEq, Eq, Send, Sync;
    Plan: Send;
    PlannedSample: Send, Sync;
    Preview: Serialize, Send, Sync;
    Provisions: Send, Sync;
    Settings: Clone, Debug, Args, DeserializeOwned, FromArgMatches, Serialize, Send, Sync;
}

const _: Option<Ready<'static, ()>> = None;
const _: fn(Task, &Home, Network) -> Result<Plan, Error> = Plan::new;
const _: fn(&mut Plan, Vec<Sample>) -> Result<(), Error> = Plan::add_samples;
const _: fn(&Plan, &TreeId) -> Result<Changes, Error> = Plan::changes;
const _: fn(&Plan, &TreeId) -> Result<bool, Error> = Plan::needs_build;
const _: fn(&Plan) -> BTreeSet<&TreeId> = Plan::arms;
const _: fn(&Task, &Home, Network) -> Result<Task, Error> = evaluate::resolve;

async fn evaluation_provide<'a, E: Executor>(this: &Evaluation<'a, E>, home: &Home) -> Provisions {
    Evaluation::provide(this, home).await
}

async fn evaluation_unfinished<'a, E: Executor>(
    this: &Evaluation<'a, E>,
    provisions: &Provisions,
) -> Result<Vec<&'a PlannedSample>, Error> {
    Evaluation::unfinished(this, provisions).await
}

async fn evaluation_prepare<'a, E: Executor>(
    this: &'a Evaluation<'a, E>,
    provisions: &'a Provisions,
    samples: Vec<&'a PlannedSample>,
    workshop: Slot,
) -> Result<Option<Ready<'a, E>>, Error> {
    Evaluation::prepare(this, provisions, samples, workshop).await
}

fn preview_new(
    task: Task,
    home: &Home,
    max_launches: u32,
    choose: impl FnOnce(&Task) -> Result<Vec<Sample>, Error>,
) -> Result<Preview, Error> {
    Preview::new(task, home, max_launches, choose)
}

async fn ready_sit<E: Executor>(this: Ready<'_, E>, slot: Slot) -> Result<Conclusion, Error> {
    Ready::sit(this, slot).await
}

async fn evaluate_sit_side_by_side<E: Executor>(
    arms: Vec<(Ready<'_, E>, bool)>,
    slot: &Slot,
    launches: u32,
) -> Result<Vec<Option<Failure>>, Error> {
    evaluate::sit_side_by_side::<E>(arms, slot, launches).await
}

// evalk::event

variants! {
    Event<'a> {
        Preparing(a: &'a str),
        Warning(a: &'a str),
        Planned { to_do: usize, reused: usize },
        LaunchStarted { arm: &'a str, phase: Phase, block: u32 },
        LaunchEnded {
            arm: &'a str,
            phase: Phase,
            block: u32,
            seconds: f64,
            result: Result<Option<(Metric, f64)>, &'a Failure>,
        },
        Settled { sample: &'a str, status: Status, failure: Option<&'a Failure> },
    }
}

implements! {
    Event<'static>: Clone, Debug, Send, Sync;
}

// evalk::schedule

fields! {
    Conclusion { sitting: Sitting, parent_failure: Option<Failure>, human_failure: Option<Failure> }
    Observed { rounds: Vec<Round>, answer: Option<Answer>, trace: Option<Trace> }
}

implements! {
    Conclusion: Send, Sync;
    Observed: Clone, Debug, Default, Send, Sync;
    Scheduler<'static, ()>: Send, Sync;
}

const _: fn(&Observed, &Observed, &Task) -> Option<Failure> = Observed::fault;

fn scheduler_new<'l, L: Lab>(
    lab: &'l mut L,
    sitting: Sitting,
    samples: Vec<TreeId>,
    rule: Rule,
    seed: u64,
) -> Scheduler<'l, L> {
    Scheduler::new(lab, sitting, samples, rule, seed)
}

async fn scheduler_run<'l, L: Lab>(this: Scheduler<'l, L>) -> Result<Conclusion, Error> {
    Scheduler::run(this).await
}

async fn schedule_launch_patiently(
    lab: &mut impl Lab,
    arm: &TreeId,
    phase: Phase,
    block: u32,
) -> Result<Result<Observed, Failure>, Error> {
    schedule::launch_patiently(lab, arm, phase, block).await
}

// evalk::slurm

fields! {
    Assignment { order: Order, terms: Terms }
    Desk { key: String, home: Home }
    Job { task_id: String, queued: _, desk: String }
    Options {
        slurm: bool,
        partition: Option<String>,
        account: Option<String>,
        time: Option<String>,
        gpu_type: Option<String>,
        cpus_per_gpu: Option<u32>,
        max_jobs: Option<u32>,
        sbatch: Vec<String>,
        detach: bool,
    }
}

implements! {
    Assignment: DeserializeOwned, Serialize, Send, Sync;
    Cluster<'static>: Send, Sync;
    Desk: Clone, Send, Sync;
    Job: Clone, Debug, PartialEq, Eq, Serialize, Send, Sync;
    Options: Clone, Debug, Default, Args, FromArgMatches, Send, Sync;
}

const _: &str = slurm::JOB_COMMAND;
const _: fn(&Home, String) -> Desk = Desk::new;
const _: fn(&Home, &Task) -> Desk = Desk::of;
const _: fn(&Home) -> Vec<Desk> = Desk::unmerged;
const _: fn(&Desk) -> Result<(Assignment, File), Error> = Desk::take_up;
const _: fn(&Desk) -> Option<String> = Desk::task_id;
const _: fn(&Desk, &Result<(), String>) -> Result<(), Error> = Desk::set_outcome;
const _: fn(&Desk) -> Option<Result<(), String>> = Desk::outcome;

fn cluster_new<'a>(home: &'a Home) -> Cluster<'a> {
    Cluster::new(home)
}

async fn cluster_submit<'a>(
    this: &Cluster<'a>,
    orders: &[Order],
    terms: &Terms,
    options: &Options,
    listener: &dyn Listener,
) -> Result<BTreeMap<String, String>, Error> {
    Cluster::submit(this, orders, terms, options, listener).await
}

fn cluster_jobs<'a>(this: &Cluster<'a>) -> Result<Vec<Job>, Error> {
    Cluster::jobs(this)
}

async fn cluster_merge_ended<'a>(this: &Cluster<'a>, queued: &[Job]) -> Result<usize, Error> {
    send(Cluster::merge_ended(this, queued)).await
}

fn cluster_cancel<'a>(this: &Cluster<'a>, jobs: &[Job]) -> Result<(), Error> {
    Cluster::cancel(this, jobs)
}

fn cluster_desk<'a>(this: &Cluster<'a>, array: &str, element: usize) -> Option<Desk> {
    Cluster::desk(this, array, element)
}

async fn desk_assign(this: &Desk, assignment: &Assignment, main: &Home) -> Result<(), Error> {
    send(Desk::assign(this, assignment, main)).await
}

async fn desk_merge_into(this: &Desk, main: &Store) -> Result<(), Error> {
    send(Desk::merge_into(this, main)).await
}

// evalk::sweep

fields! {
    Done { conclusion: Option<Conclusion>, unaffordable: usize, failed_arm: Option<Failure> }
    Forecast {
        tasks: Vec<_>,
        slots: usize,
        gpu_hours: f64,
        gpu_hours_at_limit: f64,
        wall_hours: f64,
        disk_gb: f64,
        least_disk_gb: f64,
    }
    Order { task: Task, samples: Vec<Sample>, study: Option<Design> }
    Snapshot { pid: u32, started_at: String, slots: Vec<String>, tasks: Vec<TaskProgress>, remaining_s: Option<f64> }
    Sweep<'a> { home: &'a Home, terms: &'a Terms, observer: &'a dyn Observer, stop: &'a CancellationToken }
    Terms {
        executor: ExecutorKind,
        settings: Settings,
        split: Split,
        disk: DiskLimits,
        batch: Option<NonZeroUsize>,
        budget: Option<Duration>,
    }
}

public_fields! {
    TaskProgress {
        task_id: String,
        stage: Stage,
        slots: Vec<usize>,
        activity: String,
        samples: usize,
        settled: usize,
        launches: usize,
        gpu_seconds: f64,
    }
}

variants! {
    Stage { Waiting, Preparing, Ready, Measuring, Done, OutOfBudget, Failed }
}

implements! {
    Done: Default, Send, Sync;
    Forecast: Debug, Serialize, Send, Sync;
    Order: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Snapshot: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Stage: Clone, Copy, Debug, Default, PartialEq, Eq, DeserializeOwned, Display, Serialize, Send, Sync;
    Sweep<'static>: Send, Sync;
    TaskProgress: Clone, Debug, Default, DeserializeOwned, Serialize, Send, Sync;
    Terms: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
}

const _: fn(Vec<Sample>, Task) -> Order = Order::samples;
const _: fn(Design) -> Order = Order::study;
const _: fn(Stage) -> bool = Stage::is_over;
const _: fn(&Home) -> Vec<Snapshot> = sweep::running;

async fn forecast_new(orders: &[Order], terms: &Terms, home: &Home) -> Result<Forecast, Error> {
    send(Forecast::new(orders, terms, home)).await
}

fn sweep_run(this: &Sweep<'_>, orders: &[Order]) -> Result<Vec<Result<Done, Error>>, Error> {
    Sweep::run(this, orders)
}
