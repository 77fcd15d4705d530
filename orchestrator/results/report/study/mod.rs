//! Serving studies as text and as JSON. The HTML page shows the same tables.
//!
//! The released library offers this module whole, so a new item here must not be `pub`.

pub(super) mod columns;
mod tables;

use serde::Serialize;
use serde_json::{Value, json};

pub(super) use self::tables::sections;
use super::style::{Style, paragraphs};
use crate::results::study::{Studies, Study};

/// Each study's title, tables and notes.
pub fn text(all: &Studies, style: Style) -> String {
    if all.studies.is_empty() {
        return format!(
            "There is no study yet, and {} reference row(s). `evalk study run` or `evalk import` \
             makes one.\n",
            all.references.len()
        );
    }

    let mut parts = Vec::new();
    for study in &all.studies {
        parts.push(style.heading(&title(study)));
        for section in sections(study, all) {
            parts.push(style.section(section));
        }
    }
    paragraphs(parts)
}

/// One list for each kind of record, in which the records of all studies stand together.
pub fn json(all: &Studies) -> Value {
    let mut studies = Vec::new();
    let mut summaries = Vec::new();
    let mut rounds = Vec::new();
    let mut missing = Vec::new();
    let mut failed_requests = Vec::new();
    let mut probes = Vec::new();
    for study in &all.studies {
        studies.push(json!({
            "id": study.id,
            "imported": study.is_imported,
            "arms": study.arms,
            "references": all.references_for(study),
        }));
        summaries.extend(with_study_id(study, &study.summaries()));
        rounds.extend(with_study_id(study, &study.rounds));
        missing.extend(&study.missing);
        failed_requests.extend(with_study_id(study, &study.failed_requests));
        probes.extend(with_study_id(study, &study.probes));
    }

    json!({
        "studies": studies,
        "summary": summaries,
        "rounds": rounds,
        "missing": missing,
        "failed_requests": failed_requests,
        "probes": probes,
        "references": all.references,
    })
}

/// The records as JSON objects, each with a `study` field that says where it came from.
fn with_study_id(study: &Study, records: &[impl Serialize]) -> Vec<Value> {
    let mut objects = Vec::new();
    for record in records {
        let mut object = json!(record);
        object["study"] = json!(study.id);
        objects.push(object);
    }
    objects
}

pub(super) fn title(study: &Study) -> String {
    if study.is_imported {
        format!("Study {} (imported)", study.id)
    } else {
        format!("Study {}", study.id)
    }
}
