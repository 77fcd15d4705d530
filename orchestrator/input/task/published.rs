//! Swaps a task's own workload for the one that ISO-Bench published, changed only as far as it must be to start.

use serde::{Deserialize, Serialize};

use super::engine_command::{EngineCommand, with_sharegpt};
use super::{OwnFiles, Server, Task, WorkloadEntry};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Variant {
    /// The task's own commands
    #[default]
    Audited,
    /// ISO-Bench's command, changed only as far as it must be to start
    Published,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Published {
    pub command: String,
    /// For a command that needs more than the general changes.
    pub mended: Option<Mended>,
    /// Filled in when the workload is taken: all that differs from `command`.
    #[serde(default)]
    pub changes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mended {
    pub command: String,
    pub why: String,
}

pub fn take_workload(task: &mut Task) -> Result<(), String> {
    let own = task.workloads.first().map(|own| (own.kind, own.metric));
    let Published {
        command,
        mended,
        changes,
    } = task
        .published
        .as_mut()
        .ok_or("it has no [published] command")?;
    let mut command = mended
        .as_ref()
        .map_or(&*command, |mended| &mended.command)
        .clone();
    changes.extend(mended.iter().map(|mended| mended.why.clone()));
    let kind = EngineCommand::new(&command)
        .kind()
        .ok_or("`published.command` runs no benchmark that evalk knows")?;
    if let Some(with_path) = with_sharegpt(&command, kind) {
        command = with_path;
        changes.push("ShareGPT is read from the folder of data sets".into());
    }
    task.server = None;
    if kind == Kind::Serving {
        let parts = EngineCommand::new(&command);
        task.server = Some(Server {
            command: parts.server(),
            ready: None,
            reset: None,
        });
        let (client, notes) = parts.client();
        command = client;
        changes.extend(notes);
    }
    task.env.clear();
    task.models = CommandLine::new(&command)
        .value("--model")
        .into_iter()
        .map(String::from)
        .collect();
    task.gpus = ["-tp", "--tp", "--tensor-parallel-size"]
        .iter()
        .find_map(|name| CommandLine::new(&command).value(name)?.parse().ok())
        .unwrap_or(1);
    let metric = own
        .filter(|(own_kind, _)| *own_kind == kind)
        .and_then(|(_, metric)| metric);
    task.workloads = vec![WorkloadEntry {
        name: "published".into(),
        kind,
        command,
        metric,
        rounds: 1,
        prefix_probe: None,
        matrix: None,
        case: None,
        script: None,
        iterations: None,
        take_turns: false,
        files: Vec::new(),
        requirements: None,
        python: None,
        own_files: OwnFiles::new(),
        pins: Vec::new(),
    }];
    Ok(())
}
