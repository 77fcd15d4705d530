//! `evalk tasks show` prints one task.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::cli::output;
use crate::foundation::error::Result;
use crate::host::executor::ExecutorChoice;
use crate::input::task::catalogue::{self, AUDIT_CAVEAT, Obstacles, WorkloadChoice};
use crate::input::task::{Focused, Task};
use crate::results::report::describe;

/// Show a task's commits and commands, and what the audit says of it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk tasks show vllm_core-0004 --workload published")]
pub struct Args {
    #[arg(value_name = "ID|FILE")]
    task: PathBuf,
    /// Which workload to show
    #[arg(long, value_enum, default_value_t)]
    workload: WorkloadChoice,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let task = catalogue::choose(&self.task, self.workload)?;
        if self.json {
            output::json(&as_json(&task))
        } else {
            output::text(describe::task(&task, ExecutorChoice::Docker))
        }
    }
}

/// The task in the shape of its file, with its profile filled in and what the catalogue adds.
pub fn as_json(task: &Task) -> Value {
    let mut fields = json!(task);
    if task.audit.is_some() {
        fields["audit"]["caveat"] = AUDIT_CAVEAT.into();
    }
    fields["requirements"] = match task.pins() {
        Some(pins) => json!(pins.packages),
        None => json!([]),
    };
    if task.engine().is_some() {
        fields["wheel"] = json!(task.wheel());
        fields["compiles"] = json!(task.reason_to_compile(false).is_some());
    }
    if catalogue::all().any(|known| known.id == task.id) {
        fields["workloads"] = json!(catalogue::workloads(task));
        fields["obstacles"] = json!(Obstacles::of(task));
    }
    if let Some(focused) = Focused::of(task) {
        fields["focused"] = json!({
            "summary": focused.summary,
            "gpus": focused.gpus,
            "proved": !focused.unproved,
        });
    }
    fields
}
