//! Tasks, samples and the files they are read from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::{Infallible, identity};
use std::fmt::{Debug, Display};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::ValueEnum;
use evalk::demo::{self, Demo, Source};
use evalk::draft;
use evalk::error::Error;
use evalk::event::Listener;
use evalk::home::Home;
use evalk::metric::{Kind, Metric};
use evalk::parse::Parsed;
use evalk::samples::{self, Agent, AgentFilter, Sample, Selection};
use evalk::tabular::csv::Table;
use evalk::tabular::{self, Column, Fields, Sink, Type};
use evalk::task::catalogue::{Audit, Measurable, Reaches};
use evalk::task::{
    self, Build, Builtin, Case, Check, Data, Image, PathSet, Published, Server, Task, Variant,
    Workload,
};
use evalk::text::{self, Pattern};
use parquet::file::reader::ChunkReader;
use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize};
use serde_json::Value;

use crate::SqlRow;

// evalk::demo

fields! {
    Demo { task: PathBuf, patches: PathBuf }
}

implements! {
    Demo: Send, Sync;
    Source: Send, Sync;
}

static _ATTENTION: &Source = &demo::ATTENTION;
static _MINNOW: &Source = &demo::MINNOW;
const _: fn(&Source, &Home) -> Result<Demo, Error> = demo::unpack;

// evalk::draft

const _: fn(&str, &str, &Home) -> Result<String, Error> = draft::task;

// evalk::samples

fields! {
    Agent { agent_name: String, model_name: String }
    samples::Record {
        item_id: Option<String>,
        agent: Agent,
        index: Option<u32>,
        human_commit: Option<String>,
        collected_at: Option<String>,
        patch: Vec<u8>,
    }
    Sample { item_id: String, agent: Agent, index: u32, by_alias: bool, patch: Vec<u8> }
    Selection { samples: Vec<Sample>, warnings: Vec<String> }
}

implements! {
    Agent: Clone, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Display, SqlRow, Serialize, Send, Sync;
    AgentFilter: Clone, Debug, Display, FromStr<Err = Infallible>, Send, Sync;
    samples::Record: Clone, Debug, PartialEq, Eq, Send, Sync;
    Sample: Clone, Debug, PartialEq, Eq, DeserializeOwned, Serialize, Send, Sync;
    Selection: Debug, Default, Send, Sync;
}

const _: fn(&Agent, u32) -> String = Agent::sample_label;
const _: fn(&[AgentFilter], &Agent) -> bool = AgentFilter::any_admits;
const _: fn(&Sample) -> String = Sample::label;
const _: fn(&[samples::Record], &Task, &[AgentFilter], Option<usize>) -> Result<Selection, Error> =
    samples::select;

async fn samples_load(
    source: &Path,
    home: &Home,
    listener: &dyn Listener,
) -> Result<Vec<samples::Record>, Error> {
    samples::load(source, home, listener).await
}

// evalk::tabular

variants! {
    Type { Text, Exact, Word, Time, Count, Number, Truth, List }
}

implements! {
    Fields: Send, Sync;
    Type: Clone, Copy, Debug, PartialEq, Eq, Send, Sync;
    Table<'static>: Send, Sync;
}

const _: fn(Column) -> (&'static str, Type, &'static str) = identity;
const _: fn(tabular::Record) -> serde_json::Map<String, Value> = identity;
const _: &[u8] = tabular::parquet::MAGIC;
const _: fn(&mut Fields, &[Column]) -> Result<tabular::Record, String> = Fields::record;
const _: fn(&mut Fields, &str) -> Fields = Fields::nested;
const _: fn(&Fields, &str) -> bool = Fields::has;
const _: fn(&mut Fields, &str) -> Value = Fields::take;
const _: fn(&mut Fields, &str) -> Result<Option<String>, String> = Fields::exact_text;
const _: fn(&mut Fields, &str) -> Result<Option<String>, String> = Fields::text;
const _: fn(&mut Fields, &str) -> Result<String, String> = Fields::name;
const _: fn(&mut Fields, &str) -> Result<Option<f64>, String> = Fields::number;
const _: fn(&mut Fields, &str) -> Result<Option<u32>, String> = Fields::count;
const _: fn(&mut Fields, &str) -> Result<Option<bool>, String> = Fields::truth;
const _: fn(&mut Fields, &str) -> Result<Vec<String>, String> = Fields::list;
const _: fn(&mut Fields, &str) -> Result<Option<String>, String> = Fields::time;
const _: fn(&str) -> Cow<'_, str> = tabular::json::mended;
const _: fn(&str) -> String = tabular::normalised;
const _: fn(&Path) -> bool = tabular::parquet::is_parquet;

fn fields_names(this: &Fields) -> impl Iterator<Item = &str> {
    Fields::names(this)
}

fn tabular_collect<'a, T>(
    rows: &'a mut Vec<T>,
    read: impl FnMut(Fields) -> Result<T, String> + 'a,
) -> impl Sink + 'a {
    tabular::collect::<T>(rows, read)
}

fn table_find<'t>(text: &'t str, column: &str) -> Option<Table<'t>> {
    Table::find(text, column)
}

fn table_read<'t>(this: &Table<'t>, sink: impl Sink) -> Result<(), String> {
    Table::read(this, sink)
}

fn tabular_csv_write<'h>(
    header: impl IntoIterator<Item = &'h str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>,
    out: impl Write,
) -> io::Result<()> {
    tabular::csv::write(header, rows, out)
}

fn tabular_json_each_object(list: Value, name: &str, sink: impl Sink) -> Result<(), String> {
    tabular::json::each_object(list, name, sink)
}

fn tabular_json_read(text: &str, sink: impl Sink) -> Result<(), String> {
    tabular::json::read(text, sink)
}

fn tabular_parquet_read(
    file: impl ChunkReader + 'static,
    wanted: impl Fn(&str) -> bool,
    sink: impl Sink,
) -> Result<(), String> {
    tabular::parquet::read(file, wanted, sink)
}

// evalk::task

fields! {
    Build { command: String, inputs: PathSet, unsupported: PathSet, timeout_s: u32 }
    Case { stage: String, name: String, concurrency: Option<u32>, input_len: Option<u32>, output_len: Option<u32> }
    Check { command: Option<String>, builtin: Option<Builtin>, server: Option<Server> }
    Data { source: String, file: String, sha256: String }
    Image {
        base: String,
        setup: Vec<String>,
        dockerfile: Option<String>,
        args: BTreeMap<String, String>,
        ready_made: bool,
    }
    Published { command: String, mended: Option<_>, changes: Vec<String> }
    Server { command: String, ready: Option<String>, reset: Option<String> }
    Task {
        id: String,
        aliases: Vec<String>,
        profile: Option<String>,
        repo: String,
        parent_commit: String,
        human_commit: String,
        gpus: usize,
        timeout_s: u32,
        protected: PathSet,
        engine_module: Option<String>,
        models: Vec<String>,
        data: Vec<Data>,
        env: BTreeMap<String, String>,
        image: Image,
        build: Option<Build>,
        server: Option<Server>,
        workloads: Vec<Workload>,
        check: Option<Check>,
        published: Option<Published>,
        audit: Option<Audit>,
    }
    Audit {
        pull_request: Option<u32>,
        measurable: Measurable,
        published_reaches_change: Reaches,
        reason: String,
        differences: String,
        obstacle: Option<String>,
    }
}

public_fields! {
    Workload {
        name: String,
        kind: Kind,
        command: String,
        rounds: u32,
        prefix_probe: Option<Vec<u32>>,
        case: Option<Case>,
    }
}

variants! {
    Builtin { Completions }
    Variant { Audited, Published }
    Measurable { Likely, Doubtful, No }
    Reaches { Yes, Unsure, No }
}

implements! {
    Build: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Builtin: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Serialize, Send, Sync;
    Case: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Check: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Data: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Image: Clone, Debug, Default, DeserializeOwned, Serialize, Send, Sync;
    Vec<String>: From<PathSet>;
    PathSet: Clone, Debug, Default, DeserializeOwned, Serialize, TryFrom<Vec<String>, Error = globset::Error>, Send,
        Sync;
    Published: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Server: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Task: Clone, Debug, DeserializeOwned, FromStr<Err = String>, Serialize, Send, Sync;
    Variant: Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Send, Sync;
    Workload: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Audit: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Measurable: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, Send, Sync;
    Reaches: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, Send, Sync;
}

const _: &[(&str, &str)] = task::BUILT_IN_DOCKERFILES;
const _: &str = task::PROBE_PATH;
const _: &str = task::catalogue::AUDIT_CAVEAT;
const _: &str = task::catalogue::PATCHES;
const _: fn(&PathSet, &PathSet) -> PathSet = PathSet::union;
const _: fn(&PathSet, &Path) -> bool = PathSet::contains;
const _: fn(&Task) -> Vec<String> = Task::weaknesses;
const _: fn(&Task, &Path) -> bool = Task::protects;
const _: fn(&Task, &Path) -> bool = Task::protects_source_of;
const _: fn(&Task, &Path) -> bool = Task::cannot_build;
const _: fn(&Task, &Path) -> bool = Task::is_build_input;
const _: fn(&Task) -> &Workload = Task::primary;
const _: fn(&Task, &Workload) -> bool = Task::is_served;
const _: fn(&Task) -> Option<Server> = Task::check_server;
const _: fn(&mut Task, String) -> Result<(), String> = Task::use_ready_made_image;
const _: fn(&Task) -> String = Task::interpreter;
const _: fn(&Task) -> Option<String> = Task::llm_model;
const _: fn(&Workload) -> bool = Workload::has_result_file;
const _: fn(&Workload, &[u8]) -> Parsed = Workload::parse;
const _: fn(&Workload) -> Metric = Workload::metric;
const _: fn(&Path, Variant) -> Result<Task, Error> = task::catalogue::find;
const _: fn(&[PathBuf], Variant) -> Result<Vec<Task>, Error> = task::catalogue::find_all;
const _: fn(&str) -> bool = task::catalogue::looks_like_path;
const _: fn(&str, &Path, Variant) -> Result<Task, Error> = task::from_source;
const _: fn(&Path) -> bool = task::is_native_or_build_file;
const _: fn(&Path, Variant) -> Result<Task, Error> = task::load;

fn task_commands(this: &Task) -> impl Iterator<Item = &str> {
    Task::commands(this)
}

fn task_catalogue_all() -> impl Iterator<Item = &'static Task> {
    task::catalogue::all()
}

// evalk::text

implements! {
    Pattern: Clone, Debug, Send, Sync;
}

const _: &[u8] = text::BYTE_ORDER_MARK;
const _: usize = text::MIB;
const _: fn(&str) -> Pattern = Pattern::new;
const _: fn(&Pattern) -> &str = Pattern::text;
const _: fn(&Pattern, &str) -> bool = Pattern::matches;
const _: fn(Vec<u8>) -> Result<String, String> = text::decode;
const _: fn(&[u8], usize) -> usize = text::line_at;
const _: fn(&str, usize) -> String = text::one_line;
const _: fn(&Path, usize) -> Result<String, Error> = text::read;
const _: fn(&Path, usize) -> Result<Vec<u8>, Error> = text::read_bytes;
const _: fn(&Path, usize) -> Result<Vec<u8>, Error> = text::read_raw;
const _: fn(&Path, usize) -> Result<Vec<u8>, Error> = text::read_unicode;
const _: fn(&str) -> String = text::suggest;

fn text_from_toml<T: DeserializeOwned>(source: &str) -> Result<T, String> {
    text::from_toml::<T>(source)
}

fn text_nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    text::nearest(word, candidates)
}

fn text_scalars_as_text<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    text::scalars_as_text::<D>(input)
}
