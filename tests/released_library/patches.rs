//! Repositories, patches and what a patch touches.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::identity;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use evalk::arm::{self, Patched};
use evalk::error::Error;
use evalk::event::Listener;
use evalk::git::{self, Commit, Network, Repo, Snapshot, TreeId, WriteError};
use evalk::home::Home;
use evalk::label::{Endpoint, Labelled, Labeller};
use evalk::mask::Mask;
use evalk::overlap::{Footprint, Overlap};
use evalk::patch::{self, Applied, Base, Changes, File, Refusal, Repair, Repairs};
use evalk::reach::{Reach, Target, Targets, Trace};
use evalk::store::{Store, StoredSample};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{SqlValue, send};

// evalk::arm

fields! {
    Patched { tree: Result<TreeId, Refusal>, repairs: Repairs, dropped: Vec<PathBuf> }
}

implements! {
    Patched: Clone, Debug, Send, Sync;
}

fn arm_apply_changes(
    parent: &Snapshot<'_>,
    changes: Changes,
    protects: impl Fn(&Path) -> bool,
) -> Result<Patched, Error> {
    arm::apply_changes(parent, changes, protects)
}

fn arm_apply_patch(
    parent: &Snapshot<'_>,
    patch: &[u8],
    protects: impl Fn(&Path) -> bool,
) -> Result<Patched, Error> {
    arm::apply_patch(parent, patch, protects)
}

// evalk::git

fields! {
    Commit { id: String, tree: TreeId, subject: String }
    TreeId { 0: String }
}

variants! {
    Network { Allowed, Forbidden }
    WriteError { Impossible(a: Refusal), Git(a: git2::Error) }
}

implements! {
    Commit: Clone, Debug, Send, Sync;
    Network: Clone, Copy, Debug, PartialEq, Eq, Send, Sync;
    Repo: Send;
    Snapshot<'static>: Base;
    TreeId: Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, DeserializeOwned, Display, Serialize, SqlValue, Send,
        Sync;
    WriteError: Debug, Display, std::error::Error, From<git2::Error>, Send, Sync;
}

const _: fn(String) -> TreeId = TreeId;
const _: fn(&Path) -> Result<Repo, Error> = Repo::open_scratch;
const _: fn(&Repo, &str) -> Result<Commit, Error> = Repo::commit;
const _: for<'a> fn(&'a Repo, &TreeId) -> Result<Snapshot<'a>, Error> = Repo::snapshot;
const _: fn(&Path, &[(&str, Changes)]) -> Result<Vec<String>, WriteError> = git::commit_all;
const _: fn(&str) -> bool = git::is_full_hash;
const _: fn(&str) -> bool = git::is_remote;
const _: fn(&Path, &str, &[&str], Network) -> Result<Repo, Error> = git::mirror;

fn snapshot_id<'r>(this: &Snapshot<'r>) -> TreeId {
    Snapshot::id(this)
}

fn snapshot_paths<'r>(this: &Snapshot<'r>) -> Result<Vec<PathBuf>, Error> {
    Snapshot::paths(this)
}

fn snapshot_files<'r>(
    this: &Snapshot<'r>,
) -> Result<impl Iterator<Item = Result<(PathBuf, File), Error>>, Error> {
    Snapshot::files(this)
}

fn snapshot_changes_to<'r>(this: &Snapshot<'r>, other: &Snapshot<'r>) -> Result<Changes, Error> {
    Snapshot::changes_to(this, other)
}

fn snapshot_diff_to<'r>(this: &Snapshot<'r>, other: &Snapshot<'r>) -> Result<Vec<u8>, Error> {
    Snapshot::diff_to(this, other)
}

fn snapshot_with_changes<'r>(this: &Snapshot<'r>, changes: &Changes) -> Result<TreeId, WriteError> {
    Snapshot::with_changes(this, changes)
}

// evalk::label

fields! {
    Labelled { labelled: usize, cached: usize, failed: usize }
    Labeller<'a> { store: &'a Store, endpoint: &'a Endpoint, max_chars: usize, listener: &'a dyn Listener }
}

public_fields! {
    Endpoint { model: String }
}

implements! {
    Endpoint: Send, Sync;
    Labelled: Debug, Default, Serialize, Send, Sync;
}

const _: fn(&str, String, Option<String>) -> Result<Endpoint, Error> = Endpoint::new;

async fn labeller_label_all(
    this: &Labeller<'_>,
    samples: Vec<StoredSample>,
) -> Result<Labelled, Error> {
    Labeller::label_all(this, samples).await
}

// evalk::mask

implements! {
    Mask: Send, Sync;
}

const _: fn(&Mask, &mut String) = Mask::text;
const _: fn(&Mask, &mut Value) = Mask::value;

async fn mask_new(home: &Home, store: &Store) -> Result<Mask, Error> {
    send(Mask::new(home, store)).await
}

// evalk::overlap

fields! {
    Overlap { file_overlap: Option<f64>, function_overlap: Option<f64> }
}

implements! {
    Footprint: Send, Sync;
    Overlap: Clone, Copy, Debug, Default, PartialEq, DeserializeOwned, Serialize, Send, Sync;
}

const _: fn(&Footprint, &Footprint) -> Overlap = Footprint::overlap;

fn footprint_new(parent: &impl Base, changes: &Changes) -> Footprint {
    Footprint::new(parent, changes)
}

// evalk::patch

fields! {
    Applied { changes: Changes, repairs: Repairs }
    File { mode: u32, contents: Vec<u8> }
    Refusal { 0: String }
}

variants! {
    Repair {
        ByteOrderMark,
        SurroundingText,
        MailHeaders,
        CrlfPatch,
        LineEndings,
        FinalNewline,
        BlankContext,
        HunkCounts,
        LineNumbers,
        PathPrefixes,
        BinaryStub,
        StrayPatchFile,
    }
}

implements! {
    Applied: Debug, Default, PartialEq, Eq, Send, Sync;
    Changes: Base;
    File: Clone, Debug, PartialEq, Eq, Send, Sync;
    Refusal: Clone, Debug, PartialEq, Eq, Display, std::error::Error, Send, Sync;
    Repair: Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeOwned, Display, Serialize, Send, Sync;
}

const _: fn(Changes) -> BTreeMap<PathBuf, Option<File>> = identity;
const _: u32 = patch::MODE_EXECUTABLE;
const _: u32 = patch::MODE_FILE;
const _: u32 = patch::MODE_SYMLINK;
const _: fn(String) -> Refusal = Refusal;
const _: fn(Repairs) -> BTreeSet<Repair> = identity;
const _: usize = patch::SIZE_LIMIT;

fn refusal_about(path: &Path, problem: impl Display) -> Refusal {
    Refusal::about(path, problem)
}

fn patch_apply(patch: &[u8], base: &impl Base) -> Result<Applied, Refusal> {
    patch::apply(patch, base)
}

// evalk::reach

fields! {
    Trace { reach: Reach, executed: BTreeSet<String>, witnessed: BTreeSet<usize> }
}

public_fields! {
    Target { path: String, name: String, line: usize }
    Targets { watched: Vec<Target>, benchmark: Vec<String> }
}

variants! {
    Reach { Reached, NotReached, Unknown }
}

implements! {
    Reach: Clone, Copy, Debug, PartialEq, Eq, DeserializeOwned, Display, Serialize, Send, Sync;
    Target: Debug, Serialize, Send, Sync;
    Targets: Debug, Default, Serialize, Send, Sync;
    Trace: Clone, Debug, PartialEq, Eq, DeserializeOwned, Serialize, Send, Sync;
}

const _: fn(&Targets, &str) -> Trace = Targets::trace;

fn targets_new(parent: &impl Base, changes: &Changes) -> Targets {
    Targets::new(parent, changes)
}

fn targets_functions(this: &Targets) -> impl Iterator<Item = String> {
    Targets::functions(this)
}
