//! Studies that compare engines.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::io::{self, Write};
use std::path::Path;

use clap::{Args, FromArgMatches};
use evalk::error::Error;
use evalk::git::Network;
use evalk::home::Home;
use evalk::parse::Limits;
use evalk::store::{ImportKind, Store};
use evalk::study::probe::{Probe, Request};
use evalk::study::reference::Reference;
use evalk::study::{
    self, Arm, Cell, Design, FailedRequest, Goals, Round, Setting, Studies, Study, Summary,
};
use evalk::tabular::Record;
use evalk::task::Task;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::send;

// evalk::study

fields! {
    Arm { name: String, task: Task, is_own_client: bool }
    Cell {
        engine: String,
        stage: String,
        case: String,
        concurrency: Option<u32>,
        input_len: Option<u32>,
        output_len: Option<u32>,
    }
    Design { id: String, launches: u32, limits: Limits, arms: Vec<Arm> }
    FailedRequest { engine: String, case: String, error: String }
    Goals { ttft_s: Vec<f64>, tpot_ms: Option<f64> }
    Round { cell: Cell, requests: u32, completed: u32, failed: u32, figures: BTreeMap<String, f64> }
    Setting {
        name: String,
        software: Option<String>,
        model: Option<String>,
        gpu: Option<String>,
        gpu_count: Option<u32>,
        driver: Option<String>,
        precision: Option<String>,
        quantization: Option<String>,
        context_window: Option<u32>,
    }
    Studies { studies: Vec<Study>, references: Vec<Reference> }
    Study {
        id: String,
        is_imported: bool,
        arms: Vec<Setting>,
        rounds: Vec<Round>,
        missing: Vec<String>,
        failed_requests: Vec<FailedRequest>,
        probes: Vec<Probe>,
    }
    Summary<'a> {
        study: &'a str,
        cell: &'a Cell,
        rounds: usize,
        requests: u64,
        failed: u64,
        tail_sample_warning: bool,
        figures: BTreeMap<&'a str, _>,
    }
    Probe {
        engine: String,
        context_tokens: u32,
        cold: Request,
        repeat: Request,
        same_output: bool,
        metrics_delta: BTreeMap<String, f64>,
        cache_hits: Option<f64>,
        ttft_gain: f64,
        finding: String,
    }
    Request {
        ttft_s: f64,
        decode_tok_s: Option<f64>,
        prompt_tokens: Option<u32>,
        completion_tokens: Option<u32>,
        prompt_sha256: Option<String>,
        output_sha256: Option<String>,
        correct: Option<bool>,
    }
    Reference { 0: Record }
}

implements! {
    Arm: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    Cell: Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Send, Sync;
    Design: Clone, Debug, DeserializeOwned, Serialize, Send, Sync;
    FailedRequest: Clone, Debug, Serialize, Send, Sync;
    Goals: Default, Args, FromArgMatches, Send, Sync;
    Round: Clone, Debug, Default, Serialize, Send, Sync;
    Setting: Clone, Debug, Default, Serialize, Send, Sync;
    Studies: Debug, Default, Send, Sync;
    Study: Debug, Default, Send, Sync;
    Summary<'static>: Debug, Serialize, Send, Sync;
    Probe: Clone, Debug, Serialize, Send, Sync;
    Request: Clone, Debug, Serialize, Send, Sync;
    Reference: Clone, Debug, Serialize, Send, Sync;
}

const _: u32 = study::SMALL_TAIL;
const _: &str = study::reference::MARK;
const _: fn(Record) -> Reference = Reference;
const _: fn(&Path, &Home, Network) -> Result<Design, Error> = Design::load;
const _: fn(&mut Studies, ImportKind, &str, &str) -> Result<usize, String> = Studies::add;
const _: for<'a> fn(&'a Studies, &Study) -> Vec<&'a Reference> = Studies::references_for;
const _: fn(&Study) -> Vec<Summary<'_>> = Study::summaries;
const _: fn(&str, Option<&str>) -> Result<Vec<Probe>, String> = study::probe::read;
const _: fn(&Reference, &Setting) -> bool = Reference::matches;
const _: fn(&Study) -> Vec<Reference> = Reference::of;
const _: fn(&str) -> Result<Vec<Reference>, String> = study::reference::read;

async fn studies_load(store: &Store, goals: &Goals) -> Result<Studies, Error> {
    send(Studies::load(store, goals)).await
}

fn summary_median<'s>(this: &Summary<'s>, figure: &str) -> Option<f64> {
    Summary::median(this, figure)
}

fn study_reference_write(rows: &[Reference], out: impl Write) -> io::Result<()> {
    study::reference::write(rows, out)
}
