//! The report as one page that needs no network. Rust works out what is shown and where; the template only sets it.

mod chart;
mod overview;
mod studies;
mod tasks;

use std::collections::BTreeSet;

use minijinja::Environment;
use serde_json::json;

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

pub async fn page(
    report: &Report,
    rows: &[Row],
    studies: &Studies,
    store: &Store,
    mask: &Mask,
) -> Result<String> {
    let mut context = json!({
        "task_count": report.task_count,
        "can_judge": report.tasks_that_can_judge,
        "sample_count": rows.len(),
        "hardware": rows.iter().map(Row::hardware).collect::<BTreeSet<_>>(),
        "rule": report.rule,
        "version": env!("CARGO_PKG_VERSION"),
        "leaderboard": table::ranking(report),
        "scores": [table::other_scores(report), table::quadrants(report)],
        "warnings": table::warnings(report),
        "curves": overview::curves(report),
        "grid": overview::grid(report, rows),
        "failures": overview::failures(rows),
        "tasks": tasks::describe(rows, store, mask).await?,
        "studies": studies::describe(studies),
    });
    mask.value(&mut context);
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    TEMPLATES.iter().for_each(|(name, source)| {
        templates
            .add_template(name, source)
            .expect("a valid template")
    });
    Ok(templates
        .get_template("page.html")
        .and_then(|page| page.render(context))
        .expect("a valid template"))
}
