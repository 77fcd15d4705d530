//! Results that are imported, exported and published.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use clap::ValueEnum;
use evalk::dataset::read::Results;
use evalk::dataset::{self, Format, Publication, Published};
use evalk::error::{Error, HubError};
use evalk::event::Listener;
use evalk::home::Home;
use evalk::hub::{self, Hub, Model, Remote, Wanted};
use evalk::import::Import;
use evalk::mask::Mask;
use evalk::report::Row;
use evalk::store::{ImportKind, Store};
use evalk::tabular::Sink;
use evalk::verdict::Rule;
use serde::Serialize;

use crate::send;

// evalk::dataset

fields! {
    Published { url: String, committed: bool, private: bool, rows: usize, kept_rows: usize }
}

public_fields! {
    Publication { repo: String, rows: Vec<Row> }
    Results { rows: Vec<Row>, unknown: BTreeSet<String> }
}

variants! {
    Format { Jsonl, Csv, Parquet }
}

implements! {
    Format: Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Send, Sync;
    Publication: Send, Sync;
    Published: Debug, Serialize, Send, Sync;
    Results: Default, Send, Sync;
}

const _: fn(&Path) -> Option<Format> = Format::of;
const _: fn(&mut Publication) -> BTreeMap<&'static str, Vec<u8>> = Publication::files;
const _: fn(&[Row], Format, &mut (dyn Write + Send)) -> io::Result<()> = dataset::export;

async fn publication_new(
    repo: String,
    rows: Vec<Row>,
    rule: Rule,
    store: &Store,
    mask: &Mask,
) -> Result<Publication, Error> {
    send(Publication::new(repo, rows, rule, store, mask)).await
}

async fn dataset_publish(
    publication: Publication,
    hub: &Hub,
    public: bool,
    replace: bool,
) -> Result<Published, Error> {
    dataset::publish(publication, hub, public, replace).await
}

fn results_sink(this: &mut Results) -> impl Sink {
    Results::sink(this)
}

// evalk::hub

fields! {
    Model { folder: PathBuf, revision: String }
}

public_fields! {
    Remote<'a> { is_private: bool, paths: Vec<String> }
}

variants! {
    Wanted { Everything, AllButWeights }
}

implements! {
    Hub: Send, Sync;
    Model: Clone, Debug, Send, Sync;
    Remote<'static>: Send, Sync;
    Wanted: Clone, Copy, Debug, PartialEq, Eq, Serialize, Send, Sync;
}

const _: &str = hub::DATASET_SCHEME;
const _: fn(&Hub, &str, Wanted) -> Option<Model> = Hub::cached_model;
const _: fn(&Home) -> Result<Hub, HubError> = Hub::new;
const _: fn() -> bool = hub::has_token;
const _: fn(&str) -> bool = hub::is_known_to_be_gated;
const _: fn() -> PathBuf = hub::model_cache;
const _: fn(&str) -> Option<(&str, &str)> = hub::split_dataset;

async fn hub_parquet_files(
    this: &Hub,
    id: &str,
    listener: &dyn Listener,
) -> Result<Vec<(String, PathBuf)>, HubError> {
    Hub::parquet_files(this, id, listener).await
}

async fn hub_fetch_model(this: &Hub, id: &str, wanted: Wanted) -> Result<Model, HubError> {
    Hub::fetch_model(this, id, wanted).await
}

async fn hub_check_access(this: &Hub, id: &str) -> Result<(), HubError> {
    Hub::check_access(this, id).await
}

async fn hub_open_dataset<'this>(
    this: &'this Hub,
    owner: &str,
    name: &str,
    private: bool,
) -> Result<Remote<'this>, HubError> {
    Hub::open_dataset(this, owner, name, private).await
}

async fn hub_download(this: &Hub, source: &str, to: &Path) -> Result<(), HubError> {
    Hub::download(this, source, to).await
}

async fn remote_read(this: &Remote<'_>, path: &str) -> Result<Vec<u8>, HubError> {
    Remote::read(this, path).await
}

async fn remote_commit(
    this: &Remote<'_>,
    files: &BTreeMap<&str, Vec<u8>>,
    removed: &[&String],
    message: &str,
) -> Result<(), HubError> {
    Remote::commit(this, files, removed, message).await
}

async fn remote_make_public(this: &Remote<'_>) -> Result<(), HubError> {
    Remote::make_public(this).await
}

fn remote_url(this: &Remote<'_>) -> String {
    Remote::url(this)
}

// evalk::import

public_fields! {
    Import { file: String, kind: ImportKind, rows: usize, unknown_columns: Vec<String> }
}

implements! {
    Import: Send, Sync;
}

const _: fn(&Path) -> Result<Import, Error> = Import::read;
const _: fn(String, Bytes) -> Result<Import, String> = Import::new;

async fn import_store(this: &Import, store: &Store) -> Result<bool, Error> {
    send(Import::store(this, store)).await
}

async fn import_repeat_all(store: &Store) -> Result<(usize, u64), Error> {
    send(Import::repeat_all(store)).await
}
