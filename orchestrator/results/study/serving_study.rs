//! Reads a published study that lists its rounds under `phases`. Its own summaries are not used.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Cell, FailedRequest, Round, Setting, Study};
use crate::input::tabular::json::each_object;
use crate::input::tabular::{Fields, collect};

/// A field whose name starts or ends with one of these is a figure.
const UNITS: [&str; 4] = ["_s", "_ms", "_rps", "pass_fraction"];

/// The study has no id yet.
pub fn read(mut file: Value) -> Result<Study, String> {
    let mut study = Study::default();

    let sink = collect(&mut study.rounds, read_round);
    each_object(file["phases"].take(), "phases", sink)?;
    if study.rounds.is_empty() {
        return Err("its `phases` hold no round".into());
    }

    let sink = collect(&mut study.failed_requests, read_failed_request);
    each_object(file["anomalies"].take(), "anomalies", sink)?;

    if let Some(missing) = file["missing"].as_array() {
        let sentences = missing.iter().filter_map(Value::as_str);
        study.missing = sentences.map(String::from).collect();
    }
    study.arms = arms(&study.rounds);
    Ok(study)
}

/// An arm for each engine that has a round. The file says nothing of an arm but its engine's name.
fn arms(rounds: &[Round]) -> Vec<Setting> {
    let engines: BTreeSet<&String> = rounds.iter().map(|round| &round.cell.engine).collect();
    let mut arms = Vec::new();
    for engine in engines {
        arms.push(Setting {
            name: engine.clone(),
            software: Some(engine.clone()),
            ..Setting::default()
        });
    }
    arms
}

fn read_round(mut fields: Fields) -> Result<Round, String> {
    let cell = read_cell(&mut fields)?;
    let requests = fields.count("requests")?.ok_or("it has no `requests`")?;
    let failed = fields.count("failed")?.unwrap_or(0);
    let completed = fields.count("completed")?;
    Ok(Round {
        cell,
        requests,
        completed: completed.unwrap_or(requests.saturating_sub(failed)),
        failed,
        figures: read_figures(fields)?,
    })
}

fn read_cell(fields: &mut Fields) -> Result<Cell, String> {
    let engine = fields.name("engine")?;
    let stage = fields.text("stage")?.unwrap_or_default();
    let case = fields.name("case")?;
    Ok(Cell {
        engine,
        stage,
        concurrency: concurrency_of(&case),
        case,
        ..Cell::default()
    })
}

/// The 8 in a name such as `short-c8`.
fn concurrency_of(case: &str) -> Option<u32> {
    let (_, digits) = case.rsplit_once("-c")?;
    digits.parse().ok()
}

fn read_figures(mut fields: Fields) -> Result<BTreeMap<String, f64>, String> {
    let names: Vec<String> = fields.names().map(str::to_lowercase).collect();
    let mut figures = BTreeMap::new();
    for name in names {
        if is_figure(&name)
            && let Some(value) = fields.number(&name)?
        {
            figures.insert(name, value);
        }
    }
    Ok(figures)
}

fn is_figure(name: &str) -> bool {
    UNITS
        .iter()
        .any(|unit| name.starts_with(unit) || name.ends_with(unit))
}

fn read_failed_request(mut fields: Fields) -> Result<FailedRequest, String> {
    Ok(FailedRequest {
        engine: fields.text("engine")?.unwrap_or_default(),
        case: fields.text("case")?.unwrap_or_default(),
        error: fields.text("error")?.unwrap_or_default(),
    })
}
