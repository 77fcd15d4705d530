//! Replaces a task's own workloads with the command that ISO-Bench published.
//!
//! The command is changed only as far as it must be to start, and each change is noted in the task.

use serde::{Deserialize, Serialize};

use super::engine_command::{EngineCommand, with_sharegpt};
use super::{Server, Task, WorkloadEntry};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Kind;

/// The engines' names for the option that spreads a model over several GPUs.
const TENSOR_PARALLEL_OPTIONS: [&str; 3] = ["-tp", "--tp", "--tensor-parallel-size"];

/// Which commands a task is loaded with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// The task's own commands
    #[default]
    Audited,
    /// ISO-Bench's command, changed only as far as it must be to start
    Published,
}

/// A task's `[published]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Published {
    /// The command exactly as ISO-Bench gives it.
    pub command: String,
    /// What to start from instead, if the changes that evalk makes by itself are not enough.
    pub mended: Option<Mended>,
    /// Each way in which what runs differs from `command`. Loading the task as
    /// [`Variant::Published`] fills this in.
    #[serde(default)]
    pub changes: Vec<String>,
}

/// A corrected form of a published command, with the reason for the correction.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mended {
    pub command: String,
    pub why: String,
}

/// A published command in a form that can start.
struct Runnable {
    kind: Kind,
    command: String,
    /// The server of a serving benchmark, whose `command` is then the client.
    server: Option<Server>,
    changes: Vec<String>,
}

/// Makes the published command the task's only workload.
///
/// The task's server, variables, models and GPUs belong to its own commands, so they go too.
pub fn replace_workloads(task: &mut Task) -> Result<(), String> {
    let Some(published) = &mut task.published else {
        return Err("it has no [published] command, so leave out `--workload published`".into());
    };
    let runnable = make_runnable(published)?;
    published.changes.extend(runnable.changes);

    let line = CommandLine::new(&runnable.command);
    task.server = runnable.server;
    task.env.clear();
    task.models = match line.value("--model") {
        Some(model) => vec![model.to_owned()],
        None => Vec::new(),
    };
    task.gpus = gpus_needed(&line);

    // The task's choice of metric carries over only to a benchmark of the same kind.
    let mut entry = WorkloadEntry::with_command("published", runnable.kind, runnable.command);
    if let Some(audited) = task.workloads.first()
        && audited.kind == entry.kind
    {
        entry.metric = audited.metric;
    }
    task.workloads = vec![entry];
    Ok(())
}

fn make_runnable(published: &Published) -> Result<Runnable, String> {
    let mut command = published.command.clone();
    let mut changes = Vec::new();
    if let Some(mended) = &published.mended {
        command = mended.command.clone();
        changes.push(mended.why.clone());
    }

    let Some(kind) = EngineCommand::new(&command).kind() else {
        let problem = "`published.command` runs no benchmark that evalk knows; give one such as \
                       `benchmark_serving.py` or `vllm bench latency`";
        return Err(problem.into());
    };

    if let Some(with_path) = with_sharegpt(&command, kind) {
        command = with_path;
        changes.push("ShareGPT is read from the folder of data sets".into());
    }

    // A published serving command mixes the client's options with the server's.
    let mut server = None;
    if kind == Kind::Serving {
        let mixed = EngineCommand::new(&command);
        server = Some(Server {
            command: mixed.server(),
            ready: None,
            reset: None,
        });
        let client = mixed.client();
        command = client.command;
        changes.extend(client.changes);
    }

    Ok(Runnable {
        kind,
        command,
        server,
        changes,
    })
}

fn gpus_needed(line: &CommandLine) -> usize {
    for option in TENSOR_PARALLEL_OPTIONS {
        if let Some(value) = line.value(option)
            && let Ok(gpus) = value.parse()
        {
            return gpus;
        }
    }
    1
}
