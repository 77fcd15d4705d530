//! The report as one HTML page that needs no network.
//!
//! Rust works out what is shown and where it goes, and the templates only turn that into markup.
//! The fields of the structs in this folder are the names that the templates use.

mod chart;
mod curves;
mod details;
mod overview;
mod speedup_axis;
mod studies;
mod tasks;

use std::collections::BTreeSet;

use minijinja::Environment;
use serde_json::{Value, json};

use super::{Report, Row, table};
use crate::foundation::error::Result;
use crate::results::mask::Mask;
use crate::results::study::Studies;
use crate::storage::Store;

const TEMPLATES: [(&str, &str); 4] = [
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
    ("page.css", include_str!("page.css")),
    ("page.js", include_str!("page.js")),
];

/// `report` must be that of `rows`. The diffs, launches and logs are read from `store`.
pub async fn page(
    report: &Report,
    rows: &[Row],
    studies: &Studies,
    store: &Store,
    mask: &Mask,
) -> Result<String> {
    let hardware: BTreeSet<_> = rows.iter().map(Row::hardware).collect();
    let mut context = json!({
        "task_count": report.task_count,
        "can_judge": report.tasks_that_can_judge,
        "sample_count": rows.len(),
        "hardware": hardware,
        "rule": report.rule,
        "version": env!("CARGO_PKG_VERSION"),
        "leaderboard": table::ranking(report),
        "scores": [table::other_scores(report), table::quadrants(report)],
        "warnings": table::warnings(report),
        "curves": curves::chart(report),
        "grid": overview::grid(report, rows),
        "failures": overview::failures(rows),
        "tasks": tasks::plots(rows, store, mask).await?,
        "studies": studies::views(studies),
    });

    // Masking the whole context at once leaves no field to be forgotten.
    mask.value(&mut context);
    Ok(render(context).expect("a valid template"))
}

fn render(context: Value) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    for (name, source) in TEMPLATES {
        templates.add_template(name, source)?;
    }
    templates.get_template("page.html")?.render(context)
}
