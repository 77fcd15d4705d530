//! The tasks that are built into the binary, and how a name on the command line leads to a task.

mod audit;
mod expand;
mod lookup;
mod obstacles;

use std::cmp::Reverse;
use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};
use serde::Serialize;

pub use self::audit::{AUDIT_CAVEAT, Audit, Measurable, Reaches};
pub(crate) use self::expand::choose_all;
pub(crate) use self::lookup::choose;
pub use self::lookup::{find, looks_like_path};
pub(crate) use self::obstacles::Obstacles;
use super::own_files::TaskFolder;
use super::{Focused, Task, Variant, file};
use crate::foundation::error::Error;

/// Where the patches for these tasks are published.
pub const PATCHES: &str = "hf://datasets/Inferencebench/pass-at-k-samples";

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks/catalogue");
static BUILT_IN_TASKS: LazyLock<Vec<BuiltInTask>> = LazyLock::new(parse_files);

struct BuiltInTask {
    /// The task with its audited workloads.
    task: Task,
    /// The TOML, from which either variant can be parsed.
    source: &'static str,
}

/// Which of a built-in task's workloads to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WorkloadChoice {
    /// The task's own commands
    #[default]
    Audited,
    /// ISO-Bench's command, changed only as far as it must be to start
    Published,
    /// A script that drives the code that the human optimised; most need no GPU
    Focused,
}

/// The built-in tasks with their audited workloads: vLLM's and then SGLang's, each by id.
pub fn all() -> impl Iterator<Item = &'static Task> {
    BUILT_IN_TASKS.iter().map(|built_in| &built_in.task)
}

/// The workloads that a built-in task offers.
pub(crate) fn workloads(task: &Task) -> Vec<WorkloadChoice> {
    let mut offered = vec![WorkloadChoice::Audited, WorkloadChoice::Published];
    if Focused::of(task).is_some() {
        offered.push(WorkloadChoice::Focused);
    }
    offered
}

/// A task file may reuse a built-in task's id, so the commit is compared too.
pub(crate) fn is_built_in(task: &Task) -> bool {
    all().any(|known| known.id == task.id && known.human_commit == task.human_commit)
}

/// Whether a stored task is a built-in one as the first release defined it, with no pins.
pub(crate) fn is_earlier_definition(task: &Task) -> bool {
    task.audit.is_some() && task.primary().requirements.is_none() && is_built_in(task)
}

fn load(source: &str, variant: Variant) -> Result<Task, String> {
    let mut task = file::parse(source, variant)?;
    file::read_own_files(&mut task, TaskFolder::BuiltIn(&FILES))?;
    obstacles::declare(&mut task, variant);
    Ok(task)
}

fn parse_files() -> Vec<BuiltInTask> {
    let mut tasks = Vec::new();
    for source in FILES.files().filter_map(File::contents_utf8) {
        let task = load(source, Variant::Audited).expect("a valid task");
        tasks.push(BuiltInTask { task, source });
    }

    // Reversing the order of the profiles puts vLLM before SGLang.
    tasks.sort_by_cached_key(|BuiltInTask { task, .. }| {
        (Reverse(task.profile.clone()), task.id.clone())
    });
    tasks
}

/// A task's aliases, and then its id.
fn names_of(task: &Task) -> impl Iterator<Item = &str> {
    task.aliases.iter().chain([&task.id]).map(String::as_str)
}

/// The error for a name that does not lead to the task or tasks that it should.
fn bad_name(problem: String) -> Error {
    let hint = "`evalk tasks list` shows the built-in tasks; a task file is given by its path";
    Error::Usage {
        problem,
        hint: hint.into(),
    }
}
