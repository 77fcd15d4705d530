//! The home folder and the store in it.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};

use evalk::error::Error;
use evalk::executor::{ExecutorKind, ImageId};
use evalk::git::TreeId;
use evalk::home::{Folder, Home};
use evalk::observation::{Launch, Phase, Role};
use evalk::outcome::{Cause, Failure, Flag, Status};
use evalk::overlap::Overlap;
use evalk::parse::{Limits, Reading};
use evalk::patch::Repairs;
use evalk::reparse::{self, Reparsed};
use evalk::samples::{Agent, Sample};
use evalk::slot::{Hardware, Telemetry};
use evalk::store::{
    ImportKind, LaunchId, LaunchRecord, NewRun, NewSample, RunId, Setup, Store, StoredImport,
    StoredLabel, StoredLaunch, StoredRound, StoredRun, StoredSample, StoredStep, StudyPlace,
    Unfinished,
};
use evalk::task::Task;
use evalk::verdict::{Approach, Sitting, Target};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{SqlRow, SqlValue, send};

// evalk::home

variants! {
    Folder { Bin, Data, Demo, Hub, Images, Locks, Repos, Slurm, Work }
}

implements! {
    Folder: Clone, Copy, Debug, Display, Send, Sync;
    Home: Clone, Debug, Send, Sync;
}

const _: fn(Option<PathBuf>) -> Home = Home::new;
const _: fn(&Home, PathBuf) -> Home = Home::branch;
const _: fn(&Home) -> String = Home::key;
const _: fn(&Home) -> String = Home::shared_key;
const _: fn(&Home) -> &Path = Home::path;
const _: fn(&Home) -> PathBuf = Home::database;
const _: fn(&Home, Folder) -> PathBuf = Home::path_of;
const _: fn(&Home, Folder) -> Result<PathBuf, Error> = Home::folder;

// evalk::reparse

fields! {
    Reparsed { rounds: usize, changed_rounds: usize, imports: usize, changed_rows: u64, to_remeasure: BTreeSet<String> }
}

implements! {
    Reparsed: Debug, Default, Serialize, Send, Sync;
}

async fn reparse_all(store: &Store) -> Result<Reparsed, Error> {
    send(reparse::all(store)).await
}

// evalk::store

fields! {
    LaunchRecord { uid: String, launch: StoredLaunch, reading: Option<Reading> }
    NewRun<'a> {
        setup: Setup<'a>,
        human_patch: &'a [u8],
        base_image: Option<&'a ImageId>,
        planned: Vec<&'a Sample>,
        study: Option<&'a StudyPlace>,
        seed: u32,
        is_demo: bool,
    }
    NewSample<'a> {
        sample: &'a Sample,
        tree: Option<&'a TreeId>,
        repairs: &'a Repairs,
        flags: &'a BTreeSet<Flag>,
        overlap: Option<&'a Overlap>,
        status: Status,
        failure: Option<&'a Failure>,
    }
    Setup<'a> {
        sitting: &'a Sitting,
        executor: ExecutorKind,
        environment: Option<&'a str>,
        models: &'a [String],
        hardware: &'a Hardware,
    }
    StoredImport { id: i64, kind: ImportKind, name: String, file: String }
    StoredLabel {
        patch: String,
        human_tree: TreeId,
        model: String,
        prompt_key: String,
        target: Target,
        approach: Approach,
    }
    StoredLaunch {
        id: LaunchId,
        tree: TreeId,
        phase: Phase,
        block: u32,
        started_at: String,
        duration_s: f64,
        telemetry: Telemetry,
        cause: Option<Cause>,
        error: Option<String>,
    }
    StoredRound { position: u32, workload: u32, power_w: Option<f64>, reading: Reading, log: Vec<u8>, answer: Vec<u8> }
    StoredRun {
        id: RunId,
        task: Task,
        parent_tree: TreeId,
        human_tree: TreeId,
        human_patch: String,
        study: Option<StudyPlace>,
        started_at: String,
        executor: ExecutorKind,
        hardware: Hardware,
        models: Vec<String>,
        max_launches: u32,
        evalk_version: String,
    }
    StoredSample {
        run_id: RunId,
        task_id: String,
        is_demo: bool,
        item_id: String,
        agent: Agent,
        sample_index: u32,
        patch: String,
        tree: Option<TreeId>,
        repairs: Repairs,
        flags: BTreeSet<Flag>,
        overlap: Option<Overlap>,
        status: Status,
        cause: Option<Cause>,
        error: Option<String>,
        recorded_at: String,
        duration_s: f64,
        image: Option<String>,
    }
    StoredStep {
        role: Role,
        command: String,
        ending: String,
        started_s: f64,
        elapsed_s: f64,
        log: Vec<u8>,
        answer: Vec<u8>,
    }
    StudyPlace { study: String, sitting: String, arm: String, launches: u32, limits: Limits }
    Unfinished { task_id: String, samples: u32 }
}

variants! {
    ImportKind { Results, ServingStudy, BenchRun, PrefixProbe, ReferenceTable }
}

implements! {
    ImportKind: Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, SqlValue, Send, Sync;
    LaunchId: Clone, Copy, Debug, PartialEq, Eq, Serialize, SqlValue, Send, Sync;
    LaunchRecord: Clone, Debug, SqlRow, Send, Sync;
    NewRun<'static>: Send, Sync;
    NewSample<'static>: Send, Sync;
    RunId: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Serialize, SqlValue, Send, Sync;
    Setup<'static>: Send, Sync;
    Store: Send, Sync;
    StoredImport: Clone, Debug, SqlRow, Send, Sync;
    StoredLabel: Clone, Debug, SqlRow, Send, Sync;
    StoredLaunch: Clone, Debug, SqlRow, Serialize, Send, Sync;
    StoredRound: Clone, Debug, SqlRow, Send, Sync;
    StoredRun: Clone, Debug, SqlRow, Send, Sync;
    StoredSample: Clone, Debug, SqlRow, Send, Sync;
    StoredStep: Clone, Debug, SqlRow, Serialize, Send, Sync;
    StudyPlace: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Unfinished: Clone, Debug, SqlRow, Serialize, Send, Sync;
}

fn setup_key(this: &Setup<'_>) -> String {
    Setup::key(this)
}

async fn store_add_import(
    this: &Store,
    kind: ImportKind,
    name: &str,
    file: &[u8],
    rows: &[(String, String)],
) -> Result<bool, Error> {
    send(Store::add_import(this, kind, name, file, rows)).await
}

async fn store_rederive(
    this: &Store,
    import: &StoredImport,
    rows: &[(String, String)],
) -> Result<u64, Error> {
    send(Store::rederive(this, import, rows)).await
}

async fn store_imports(this: &Store) -> Result<Vec<StoredImport>, Error> {
    send(Store::imports(this)).await
}

async fn store_imported_rows<R: DeserializeOwned + Send + Unpin + 'static>(
    this: &Store,
) -> Result<Vec<R>, Error> {
    send(Store::imported_rows::<R>(this)).await
}

async fn store_labels(this: &Store) -> Result<HashMap<(String, TreeId), StoredLabel>, Error> {
    send(Store::labels(this)).await
}

async fn store_reuse_label(
    this: &Store,
    patch: &str,
    human_tree: &TreeId,
    model: &str,
    prompt_key: &str,
) -> Result<bool, Error> {
    send(Store::reuse_label(
        this, patch, human_tree, model, prompt_key,
    ))
    .await
}

async fn store_add_label(this: &Store, label: &StoredLabel, reply: &str) -> Result<(), Error> {
    send(Store::add_label(this, label, reply)).await
}

async fn store_launch_records(this: &Store, run: RunId) -> Result<Vec<LaunchRecord>, Error> {
    send(Store::launch_records(this, run)).await
}

async fn store_log_tails(
    this: &Store,
    launch: LaunchId,
    bytes: u32,
) -> Result<Vec<(Role, Vec<u8>)>, Error> {
    send(Store::log_tails(this, launch, bytes)).await
}

async fn store_blob(this: &Store, sha256: &str) -> Result<Vec<u8>, Error> {
    send(Store::blob(this, sha256)).await
}

async fn store_launches(
    this: &Store,
    run: RunId,
    arm: &TreeId,
) -> Result<Vec<StoredLaunch>, Error> {
    send(Store::launches(this, run, arm)).await
}

async fn store_steps(this: &Store, launch: LaunchId) -> Result<Vec<StoredStep>, Error> {
    send(Store::steps(this, launch)).await
}

async fn store_merge(this: &Store, source: &Home, task: Option<&str>) -> Result<(), Error> {
    send(Store::merge(this, source, task)).await
}

async fn store_unfinished(this: &Store) -> Result<Vec<Unfinished>, Error> {
    send(Store::unfinished(this)).await
}

async fn store_launch_seconds(this: &Store, task: &Task) -> Result<Option<f64>, Error> {
    send(Store::launch_seconds(this, task)).await
}

async fn store_current_samples(this: &Store) -> Result<Vec<StoredSample>, Error> {
    send(Store::current_samples(this)).await
}

async fn store_latest_samples(this: &Store, task: &Task) -> Result<Vec<StoredSample>, Error> {
    send(Store::latest_samples(this, task)).await
}

async fn store_latest_runs(this: &Store) -> Result<Vec<StoredRun>, Error> {
    send(Store::latest_runs(this)).await
}

async fn store_hosts(this: &Store) -> Result<Vec<String>, Error> {
    send(Store::hosts(this)).await
}

async fn store_run(this: &Store, id: RunId) -> Result<StoredRun, Error> {
    send(Store::run(this, id)).await
}

async fn store_sitting(this: &Store, run: &StoredRun) -> Result<Sitting, Error> {
    send(Store::sitting(this, run)).await
}

async fn store_runs(this: &Store) -> Result<Vec<StoredRun>, Error> {
    send(Store::runs(this)).await
}

async fn store_study_runs(this: &Store) -> Result<Vec<StoredRun>, Error> {
    send(Store::study_runs(this)).await
}

async fn store_arm_names(
    this: &Store,
    run: RunId,
) -> Result<Vec<(TreeId, String, String, u32)>, Error> {
    send(Store::arm_names(this, run)).await
}

async fn store_rounds(this: &Store, launch: LaunchId) -> Result<Vec<StoredRound>, Error> {
    send(Store::rounds(this, launch)).await
}

async fn store_set_reading(
    this: &Store,
    launch: LaunchId,
    position: u32,
    reading: &Reading,
) -> Result<(), Error> {
    send(Store::set_reading(this, launch, position, reading)).await
}

async fn store_add_run(this: &Store, run: &NewRun<'_>) -> Result<RunId, Error> {
    send(Store::add_run(this, run)).await
}

async fn store_add_launch(
    this: &Store,
    run: RunId,
    arm: &TreeId,
    image: &ImageId,
    launch: &Launch,
) -> Result<LaunchId, Error> {
    send(Store::add_launch(this, run, arm, image, launch)).await
}

async fn store_fail_launch(this: &Store, launch: LaunchId, failure: &Failure) -> Result<(), Error> {
    send(Store::fail_launch(this, launch, failure)).await
}

async fn store_add_sample(this: &Store, run: RunId, new: &NewSample<'_>) -> Result<(), Error> {
    send(Store::add_sample(this, run, new)).await
}

async fn store_reuse_result(this: &Store, setup_key: &str, sample: &Sample) -> Result<bool, Error> {
    send(Store::reuse_result(this, setup_key, sample)).await
}

async fn store_open(home: &Home) -> Result<Store, Error> {
    send(Store::open(home)).await
}

async fn store_open_or_empty(home: &Home) -> Result<Store, Error> {
    send(Store::open_or_empty(home)).await
}

async fn store_close(this: Store) {
    send(Store::close(this)).await
}
