//! Reads a published study that lists its rounds under `phases`. Its own summaries are not used.

use serde_json::Value;

use super::{Cell, FailedRequest, Round, Setting, Study};
use crate::input::tabular::json::each_object;
use crate::input::tabular::{Fields, collect};

/// A field whose name starts or ends with one of these is a figure.
const UNITS: [&str; 4] = ["_s", "_ms", "_rps", "pass_fraction"];

pub fn read(mut file: Value) -> Result<Study, String> {
    let mut study = Study::default();
    each_object(
        file["phases"].take(),
        "phases",
        collect(&mut study.rounds, round),
    )?;
    if study.rounds.is_empty() {
        return Err("its `phases` hold no round".into());
    }
    each_object(
        file["anomalies"].take(),
        "anomalies",
        collect(&mut study.failed_requests, failed_request),
    )?;
    study.missing = file["missing"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(String::from)
        .collect();
    let engines: std::collections::BTreeSet<_> = study
        .rounds
        .iter()
        .map(|round| &round.cell.engine)
        .collect();
    let setting = |name: &String| Setting {
        name: name.clone(),
        software: Some(name.clone()),
        ..Setting::default()
    };
    study.arms = engines.into_iter().map(setting).collect();
    Ok(study)
}

fn round(mut fields: Fields) -> Result<Round, String> {
    let (engine, stage, case) = (
        fields.name("engine")?,
        fields.text("stage")?.unwrap_or_default(),
        fields.name("case")?,
    );
    let concurrency = case
        .rsplit_once("-c")
        .and_then(|(_, load)| load.parse().ok());
    let (requests, failed) = (
        fields.count("requests")?.ok_or("it has no `requests`")?,
        fields.count("failed")?.unwrap_or(0),
    );
    let completed = fields
        .count("completed")?
        .unwrap_or(requests.saturating_sub(failed));
    let mut round = Round {
        cell: Cell {
            engine,
            stage,
            case,
            concurrency,
            ..Cell::default()
        },
        requests,
        completed,
        failed,
        ..Round::default()
    };
    let is_figure = |name: &String| {
        UNITS
            .iter()
            .any(|unit| name.ends_with(unit) || name.starts_with(unit))
    };
    for name in fields
        .names()
        .map(str::to_lowercase)
        .filter(is_figure)
        .collect::<Vec<_>>()
    {
        round
            .figures
            .extend(fields.number(&name)?.map(|value| (name, value)));
    }
    Ok(round)
}

fn failed_request(mut fields: Fields) -> Result<FailedRequest, String> {
    let mut text = |key| fields.text(key).map(Option::unwrap_or_default);
    Ok(FailedRequest {
        engine: text("engine")?,
        case: text("case")?,
        error: text("error")?,
    })
}
