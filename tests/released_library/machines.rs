//! Executors and the hardware they run on.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::fmt::{Debug, Display};
use std::fs::File;
use std::hash::Hash;
use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, Instant};

use bollard::models::{ContainerCreateBody, ImageInspect};
use bytesize::ByteSize;
use clap::{Args, FromArgMatches, ValueEnum};
use evalk::doctor::{self, Finding, Health};
use evalk::error::Error;
use evalk::executor::docker::{Client, DockerExecutor, Engine, Family, Shelf};
use evalk::executor::process::ProcessExecutor;
use evalk::executor::protocol::{Ending, FileCopy, JobKind, Reply, Request};
use evalk::executor::{
    self, BaseRequest, Captured, Executor, ExecutorKind, Finished, ImageId, Notice, Runner,
    Sandbox, SandboxRequest,
};
use evalk::gc::{self, Collected, DiskLimits};
use evalk::git::Snapshot;
use evalk::home::Home;
use evalk::outcome::Failure;
use evalk::owner::{Census, Owner};
use evalk::slot::{
    Cores, Gpu, Gpus, Hardware, Layout, Monitor, Need, Place, Pool, Slot, Split, Spread, Telemetry,
};
use evalk::task::Task;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{SqlValue, send};

// evalk::doctor

fields! {
    Finding { check: &'static str, status: Health, detail: String, remedy: Option<String> }
}

variants! {
    Health { Ok, Warning, Missing }
}

implements! {
    Finding: Debug, Serialize, Send, Sync;
    Health: Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Send, Sync;
}

async fn doctor_examine(home: &Home, executor: ExecutorKind, task: Option<&Task>) -> Vec<Finding> {
    doctor::examine(home, executor, task).await
}

// evalk::executor

fields! {
    BaseRequest<'a> { task: &'a Task, parent: &'a Snapshot<'a>, any_arm_rebuilds: bool, cores: &'a Cores }
    Captured { bytes: Vec<u8>, omitted: u64 }
    Finished { ending: Ending, elapsed: Duration, log: Captured, answer: Captured }
    ImageId { 0: String }
    Sandbox { id: String, runner: Runner, port: u16, root: String, data: String, models: String }
    SandboxRequest<'a> {
        image: &'a ImageId,
        limit: Duration,
        slot: &'a Slot,
        models: &'a [PathBuf],
        beside: Option<&'a Sandbox>,
    }
    Engine {
        version: String,
        api_version: String,
        runtimes: Vec<String>,
        root_folder: Option<PathBuf>,
        memory: Option<i64>,
        can_confine: bool,
    }
    FileCopy { path: PathBuf, mode: u32, modified: u64, contents: Vec<u8> }
}

public_fields! {
    Family { key: String, images: Vec<String>, bytes: u64, in_use: bool }
}

variants! {
    ExecutorKind { Docker, Process }
    Notice { Ready, Ended(a: JobKind, b: Finished), Collected(a: Option<FileCopy>) }
    Ending { Exited(a: i32), Signalled(a: i32), TimedOut, Stopped, OutOfMemory }
    JobKind { Server, Command }
    Reply {
        Log(a: JobKind, b: Vec<u8>),
        Answer(a: Vec<u8>),
        Ready,
        Ended { job: JobKind, ending: Ending, elapsed: Duration },
        Collected(a: Option<FileCopy>),
        Error(a: String),
    }
    Request {
        SetEnv { name: String, value: String },
        PrependPath { name: String, folder: String },
        Put(a: FileCopy),
        Remove { path: PathBuf },
        Serve { command: String, port: u16, route: String },
        Run { command: String, answer: bool },
        Stop(a: JobKind),
        Collect { cache: PathBuf },
    }
}

implements! {
    BaseRequest<'static>: Clone, Copy;
    Captured: Clone, Debug, Default, PartialEq, Eq, Send, Sync;
    ExecutorKind: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, SqlValue, ValueEnum, Send,
        Sync;
    Finished: Clone, Debug, Send, Sync;
    ImageId: Clone, Debug, PartialEq, Eq, Hash, Serialize, Send, Sync;
    Notice: Debug, Send, Sync;
    Runner: Send;
    Sandbox: Send;
    SandboxRequest<'static>: Clone, Copy;
    Client: Clone, Send, Sync;
    DockerExecutor: Executor;
    Engine: Clone, Debug, Send, Sync;
    Family: Clone, Debug, Serialize, Send, Sync;
    Shelf: Send, Sync;
    ProcessExecutor: Executor, Send;
    Ending: Clone, Copy, Debug, PartialEq, Eq, Display, FromStr<Err = String>, Send, Sync;
    FileCopy: Clone, Debug, PartialEq, Eq, Send, Sync;
    JobKind: Clone, Copy, Debug, PartialEq, Eq, Send, Sync;
    Reply: Clone, Debug, PartialEq, Eq, Send, Sync;
    Request: Clone, Debug, PartialEq, Eq, Send, Sync;
}

const _: fn(String) -> ImageId = ImageId;
const _: fn(&mut Runner, JobKind, Ending, Duration) -> Finished = Runner::finish;
const _: fn(&Client) -> &Engine = Client::engine;
const _: fn(Client, &Home, &Owner) -> Result<DockerExecutor, Error> = DockerExecutor::new;
const _: fn(Client, &Home) -> Result<Shelf, Error> = Shelf::new;
const _: fn(&Home) -> Result<PathBuf, Error> = executor::install_runner;
const _: fn(&Home, &Owner) -> Result<ProcessExecutor, Error> = ProcessExecutor::new;
const _: fn(&Reply) -> Vec<u8> = Reply::encode;
const _: fn(&[u8]) -> Option<Reply> = Reply::decode;
const _: fn(&Request) -> Vec<u8> = Request::encode;
const _: fn(&[u8]) -> Option<Request> = Request::decode;
const _: fn(&[u8]) -> Option<(&[u8], &[u8])> = executor::protocol::split_prefixed;

fn runner_new(
    input: impl AsyncWrite + Send + 'static,
    output: impl AsyncRead + Send + 'static,
) -> Runner {
    Runner::new(input, output)
}

async fn runner_send(this: &mut Runner, request: &Request) -> Result<(), Failure> {
    send(Runner::send(this, request)).await
}

async fn runner_send_encoded(
    this: &mut Runner,
    requests: &mut (impl AsyncRead + Unpin),
) -> Result<(), Failure> {
    Runner::send_encoded(this, requests).await
}

async fn runner_next(this: &mut Runner) -> Result<Notice, Failure> {
    send(Runner::next(this)).await
}

async fn client_find_image(this: &Client, reference: &str) -> Option<ImageId> {
    send(Client::find_image(this, reference)).await
}

async fn client_inspect(this: &Client, reference: &str) -> Option<ImageInspect> {
    send(Client::inspect(this, reference)).await
}

async fn client_load(this: &Client, archive: Vec<u8>) -> Result<(), Failure> {
    send(Client::load(this, archive)).await
}

async fn client_find_or_pull(this: &Client, reference: &str) -> Result<ImageId, Failure> {
    send(Client::find_or_pull(this, reference)).await
}

async fn client_build(
    this: &Client,
    tag: &str,
    context: File,
    args: HashMap<String, String>,
    cores: &Cores,
) -> Result<ImageId, Failure> {
    send(Client::build(this, tag, context, args, cores)).await
}

async fn client_commit(
    this: &Client,
    id: &str,
    repo: &str,
    tag: &str,
    labels: HashMap<String, String>,
) -> Result<ImageId, Failure> {
    send(Client::commit(this, id, repo, tag, labels)).await
}

async fn client_tag(this: &Client, image: &str, repo: &str, tag: &str) -> Result<(), Failure> {
    send(Client::tag(this, image, repo, tag)).await
}

async fn client_untag(this: &Client, name: &str) -> Result<(), Failure> {
    send(Client::untag(this, name)).await
}

async fn client_connect() -> Result<Client, Error> {
    send(Client::connect()).await
}

async fn client_trouble(this: &Client) -> Option<Failure> {
    send(Client::trouble(this)).await
}

async fn client_run(this: &Client, body: ContainerCreateBody) -> Result<(String, Runner), Failure> {
    send(Client::run(this, body)).await
}

async fn client_remove(this: &Client, id: &str) {
    send(Client::remove(this, id)).await
}

async fn client_labelled(
    this: &Client,
    label: &str,
    value: &str,
) -> Vec<(String, HashMap<String, String>)> {
    send(Client::labelled(this, label, value)).await
}

async fn shelf_families(this: &Shelf) -> Result<Vec<Family>, Failure> {
    send(Shelf::families(this)).await
}

async fn shelf_remove(this: &Shelf, family: &Family) -> Result<bool, Failure> {
    send(Shelf::remove(this, family)).await
}

async fn executor_docker_abandoned_containers(client: &Client, home: &Home) -> Vec<String> {
    send(executor::docker::abandoned_containers(client, home)).await
}

// evalk::gc

fields! {
    Collected { containers: Vec<String>, removed: Vec<Family>, kept: Vec<Family> }
    DiskLimits { disk_budget: Option<ByteSize>, keep_free: Option<ByteSize> }
}

implements! {
    Collected: Debug, Default, Serialize, Send, Sync;
    DiskLimits: Clone, Copy, Debug, Default, Args, DeserializeOwned, FromArgMatches, Serialize, Send, Sync;
}

async fn gc_collect(
    client: &Client,
    home: &Home,
    limits: DiskLimits,
    dry_run: bool,
) -> Result<Collected, Error> {
    send(gc::collect(client, home, limits, dry_run)).await
}

// evalk::owner

fields! {
    Census { running: Vec<PathBuf>, dead: Vec<PathBuf> }
}

implements! {
    Census: Default, Send, Sync;
    Owner: Send, Sync;
}

const _: fn(&Home) -> Census = Census::take;
const _: fn(&Census) -> BTreeSet<String> = Census::running_ids;
const _: fn(&Census) = Census::remove_dead;
const _: fn(&Home) -> Result<Owner, Error> = Owner::new;
const _: fn(&Owner) -> &str = Owner::id;
const _: fn(&Owner) -> &Path = Owner::folder;
const _: fn(&Owner) -> String = Owner::temporary_prefix;

// evalk::slot

fields! {
    Cores { 0: BTreeSet<usize> }
    Gpu { index: String, uuid: String, model: String, near: Cores }
    Gpus { devices: Vec<Gpu>, driver: Option<String> }
    Hardware { cpu: String, cores: usize, gpus: Vec<String>, driver: Option<String> }
    Need { hardware: Hardware }
    Slot { gpus: Vec<Gpu>, cores: Cores, memory: u64 }
    Split { gpus: Vec<String>, slots: Option<NonZeroUsize>, spare_cores: Option<usize>, memory: Option<ByteSize> }
    Spread { avg: f64, max: f64 }
    Telemetry {
        gpu_utilisation_percent: Option<Spread>,
        gpu_memory_mib: Option<Spread>,
        gpu_power_w: Option<Spread>,
        gpu_temperature_c: Option<Spread>,
        gpu_sm_clock_mhz: Option<Spread>,
        gpu_memory_clock_mhz: Option<Spread>,
        gpu_throttle_reasons: BTreeSet<String>,
        cpu_pressure_percent: Option<Spread>,
        intruders: BTreeSet<u32>,
    }
}

public_fields! {
    Layout { slots: Vec<Slot>, spare: Cores }
}

implements! {
    Cores: Clone, Debug, Default, PartialEq, Eq, Display, FromIterator<usize>, Send, Sync;
    Gpu: Clone, Debug, PartialEq, Eq, Send, Sync;
    Gpus: Debug, Default, Send, Sync;
    Hardware: Clone, Debug, Default, PartialEq, Eq, DeserializeOwned, Serialize, Send, Sync;
    Layout: Clone, Debug, Send, Sync;
    Monitor<'static>: Send, Sync;
    Need: Clone, Debug, Send, Sync;
    Place<'static>: Send, Sync;
    Pool<'static>: Send, Sync;
    Slot: Clone, Debug, Default, PartialEq, Eq, Display, Send, Sync;
    Split: Clone, Debug, Default, Args, DeserializeOwned, FromArgMatches, Serialize, Send, Sync;
    Spread: Clone, Copy, Debug, PartialEq, DeserializeOwned, Serialize, Send, Sync;
    Telemetry: Clone, Debug, Default, PartialEq, DeserializeOwned, Serialize, Send, Sync;
}

const _: fn(BTreeSet<usize>) -> Cores = Cores;
const _: fn(&Cores, Option<u32>) -> io::Result<()> = Cores::confine;
const _: fn() -> Gpus = Gpus::detect;
const _: fn(&Gpus, &[String]) -> Vec<Gpu> = Gpus::offered;
const _: fn(&Split) -> Result<Layout, Error> = Layout::detect;
const _: fn(&Layout, &Task) -> Result<Need, Error> = Layout::need;
const _: fn(&Need) -> usize = Need::slots;
const _: fn(&Telemetry, bool, bool) -> Option<Failure> = Telemetry::disturbance;

fn monitor_new<'s>(slot: &'s Slot) -> Monitor<'s> {
    Monitor::new(slot)
}

async fn monitor_watch<'s>(this: &mut Monitor<'s>, sandbox: &str) -> Infallible {
    send(Monitor::watch(this, sandbox)).await
}

fn monitor_power_w<'s>(this: &Monitor<'s>, stretch: Range<Instant>) -> Option<f64> {
    Monitor::power_w(this, stretch)
}

fn monitor_summary<'s>(this: &Monitor<'s>) -> Telemetry {
    Monitor::summary(this)
}

fn place_positions<'this>(this: &'this Place<'_>) -> &'this [usize] {
    Place::positions(this)
}

fn place_workshop(this: &Place<'_>) -> Slot {
    Place::workshop(this)
}

async fn place_slot(this: &mut Place<'_>) -> Slot {
    send(Place::slot(this)).await
}

fn pool_new<'l>(layout: &'l Layout) -> Pool<'l> {
    Pool::new(layout)
}

fn pool_capacity<'l>(this: &Pool<'l>) -> usize {
    Pool::capacity(this)
}

async fn pool_admit<'l, 'p>(this: &'p Pool<'l>, need: &'p Need) -> Place<'p> {
    send(Pool::admit(this, need)).await
}

async fn slot_until_free(this: &Slot) -> Result<(), Failure> {
    send(Slot::until_free(this)).await
}
