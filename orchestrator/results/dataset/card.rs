//! The data set's card: its README on the Hub.

use std::collections::BTreeMap;

use minijinja::{Environment, context};

use super::columns::{LAUNCHES, RESULTS};
use super::{LAUNCHES_FILE, RESULTS_FILE};
use crate::analysis::verdict::Rule;
use crate::input::tabular::{Column, Type};
use crate::input::task::catalogue;
use crate::results::report::{Report, Row, Style, table};

const TEMPLATE: &str = include_str!("card.md");

pub fn write(repo: &str, rows: &[Row], launches: usize, rule: Rule) -> String {
    let counts = |heading: &str, key: &dyn Fn(&Row) -> String| {
        let mut counts = BTreeMap::<_, usize>::new();
        rows.iter()
            .for_each(|row| *counts.entry(key(row)).or_default() += 1);
        Style::Markdown.table(
            [heading, "rows"],
            counts
                .into_iter()
                .map(|(key, count)| vec![key, count.to_string()]),
        )
    };
    let columns = |columns: &[Column]| -> String {
        columns
            .iter()
            .map(|(name, kind, meaning)| format!("| `{name}` | {} | {meaning} |\n", dtype(*kind)))
            .collect()
    };
    let context = context! {
        repo, launches, rule,
        name => repo.rsplit('/').next(),
        rows => rows.len(),
        results_file => RESULTS_FILE,
        launches_file => LAUNCHES_FILE,
        example => serde_json::json!(rows.first().map(|row| &row.item_id)).to_string().replace('`', "\\u0060"),
        statuses => counts("status", &|row| row.status.to_string()),
        agents => counts("agent", &|row| row.agent.to_string()),
        workloads => counts("workload", &|row| row.workload.clone().unwrap_or("not recorded".into())),
        has_focused => rows.iter().any(Row::is_focused),
        hardware => counts("hardware", &Row::hardware),
        report => table::report(&Report::new(rows, rule, &[]), Style::Markdown),
        result_columns => columns(RESULTS),
        launch_columns => columns(LAUNCHES),
        has_iso_bench => rows.iter().any(|row| catalogue::all().any(|task| task.human_commit == row.human_commit)),
    };
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates
        .render_str(TEMPLATE, context)
        .expect("a valid template")
        + "\n"
}

/// As the `datasets` package calls it.
fn dtype(kind: Type) -> &'static str {
    match kind {
        Type::Text | Type::Exact | Type::Word | Type::Time => "string",
        Type::Count => "int64",
        Type::Number => "float64",
        Type::Truth => "bool",
        Type::List => "list of string",
    }
}
