//! `evalk tasks list` prints the built-in tasks, with what the audit says of each.

use super::show;
use crate::cli::output;
use crate::foundation::error::Result;
use crate::input::task::catalogue::{self, AUDIT_CAVEAT, Measurable, Obstacles, Reaches};
use crate::input::task::{Focused, Task};
use crate::results::report::table;

const HEADER: [&str; 8] = [
    "id",
    "aliases",
    "kind",
    "gpus",
    "focused",
    "measurable*",
    "published reaches*",
    "model",
];

/// List the built-in tasks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk tasks list --json")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.json {
            let tasks: Vec<_> = catalogue::all().map(show::as_json).collect();
            return output::json(&tasks);
        }
        let rows = catalogue::all().filter_map(row);
        output::text(table::paragraphs([
            table::columns(HEADER, rows),
            footnote(),
            obstacles(),
        ]))
    }
}

/// `None` for a task that has no audit.
fn row(task: &Task) -> Option<Vec<String>> {
    let audit = task.audit.as_ref()?;
    Some(vec![
        task.id.clone(),
        task.aliases.join(" "),
        task.primary().kind.to_string(),
        task.gpus.to_string(),
        focused_needs(task),
        audit.measurable.to_string(),
        audit.published_reaches_change.to_string(),
        task.llm_model().unwrap_or_default(),
    ])
}

/// What a task's focused workload runs on, if it has one.
fn focused_needs(task: &Task) -> String {
    let Some(focused) = Focused::of(task) else {
        return "-".into();
    };
    let device = if focused.gpus == 0 { "cpu" } else { "gpu" };
    if focused.unproved {
        format!("{device}, unproved")
    } else {
        device.into()
    }
}

fn obstacles() -> String {
    let mut rows = Vec::new();
    for task in catalogue::all() {
        let obstacles = Obstacles::of(task);
        if let Some(why) = obstacles.audited {
            rows.push(vec![task.id.clone(), "audited".into(), why]);
        }
        if let Some(why) = obstacles.published {
            rows.push(vec![task.id.clone(), "published".into(), why]);
        }
    }
    let table = table::columns(["id", "workload", "obstacle"], rows);
    format!("These cannot give a verdict, and are refused:\n{table}")
}

fn footnote() -> String {
    let mut unreached = 0;
    let mut unmeasurable = 0;
    for audit in catalogue::all().filter_map(|task| task.audit.as_ref()) {
        if audit.published_reaches_change == Reaches::No {
            unreached += 1;
        }
        if audit.measurable == Measurable::No {
            unmeasurable += 1;
        }
    }
    format!(
        "* Each is {AUDIT_CAVEAT}.
  By it, {unreached} published commands never reach the code that the human changed, and \
  {unmeasurable} tasks are not measurable at all.
  `evalk tasks show ID` gives the reason, and `evalk validate --task ID` measures it.
`--workload focused` drives only the code that the human optimised, on what the `focused` column \
names.
"
    )
}
