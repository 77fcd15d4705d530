//! Replaces a task's own workloads with the command that ISO-Bench published.
//!
//! The command is changed only as far as it must be to start, and each change is noted in the task.

use serde::{Deserialize, Serialize};

use super::engine_command::{EngineCommand, with_sharegpt};
use super::{MODEL_FOLDER, SEED_VARIABLE, Server, Task, WorkloadEntry};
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
    let takes_folder = task
        .commands()
        .any(|command| command.contains(MODEL_FOLDER));
    let Some(published) = &mut task.published else {
        return Err("it has no [published] command, so leave out `--workload published`".into());
    };
    let mut runnable = make_runnable(published)?;
    let line = CommandLine::new(&runnable.command);
    let model = line.value("--model");
    if takes_folder && let Some(model) = model {
        runnable.give_model_as_folder(model);
        runnable.give_client_its_seed();
    }
    published.changes.extend(runnable.changes);

    task.server = runnable.server;
    task.env.clear();
    task.models = Vec::from_iter(model.map(String::from));
    task.gpus = gpus_needed(&line);

    let mut entry = WorkloadEntry::with_command("published", runnable.kind, runnable.command);
    if let Some(audited) = task.workloads.first() {
        carry_over(audited, &mut entry);
    }
    task.workloads = vec![entry];
    Ok(())
}

/// Both commands run in one environment. The choice of metric fits only the same kind of benchmark.
fn carry_over(audited: &WorkloadEntry, published: &mut WorkloadEntry) {
    published.requirements = audited.requirements.clone();
    published.python = audited.python.clone();
    published.isolate = audited.isolate;
    published.recounts_tokens = audited.recounts_tokens;
    if audited.kind == published.kind {
        published.metric = audited.metric;
    }
}

impl Runnable {
    /// Of two such options, the later counts.
    fn give_client_its_seed(&mut self) {
        if self.server.is_some() {
            self.command += &format!(" --seed ${SEED_VARIABLE}");
            self.changes
                .push("the client is given a secret seed".into());
        }
    }

    /// Some engines ask the Hub about a model that is named by its id, even if it is in the cache.
    fn give_model_as_folder(&mut self, model: &str) {
        let folder = format!("\"{MODEL_FOLDER}\"");
        match &mut self.server {
            Some(server) => {
                server.command = server.command.replacen(model, &folder, 1);
                if !CommandLine::new(&server.command).has("--served-model-name") {
                    server.command += &format!(" --served-model-name {model}");
                }
            }
            None => self.command = self.command.replacen(model, &folder, 1),
        }
        self.changes
            .push("the engine is given the model's folder".into());
    }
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
