//! A task: a repository, two commits and the workloads that tell them apart.

pub mod catalogue;
mod engine_command;
mod file;
mod focused;
mod lint;
mod matrix;
mod own_files;
mod paths;
mod pins;
mod profile;
mod published;
mod script;
mod workload;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::catalogue::Audit;
use self::engine_command::EngineCommand;
pub use self::file::{from_source, load};
pub(crate) use self::focused::Focused;
pub use self::matrix::Case;
use self::matrix::Matrix;
pub(crate) use self::own_files::{Contents, OwnFiles};
pub use self::paths::{PathSet, is_native_or_build_file};
pub(crate) use self::pins::Pins;
pub use self::published::{Published, Variant};
pub use self::workload::{Benchmark, Script, Workload};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::{Kind, Metric};

/// Where the probe is put, from the root of the tree.
pub const PROBE_PATH: &str = "../prefix_probe.py";

pub const BUILT_IN_DOCKERFILES: &[(&str, &str)] = &[
    ("vllm", include_str!("../../../docker/vllm.Dockerfile")),
    ("sglang", include_str!("../../../docker/sglang.Dockerfile")),
];

/// The task file's own shape. The store keeps this form with every run.
///
/// A result's key is a hash of this form. A new key must therefore be left out of it unless a task uses that key, or
/// every stored result would be measured again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub id: String,
    /// Other values of `item_id` that mean this task.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// The engine whose defaults have been filled in.
    pub profile: Option<String>,
    #[serde(default)]
    pub repo: String,
    pub parent_commit: String,
    pub human_commit: String,
    #[serde(default = "default_gpus")]
    pub gpus: usize,
    #[serde(default = "default_timeout_s")]
    pub timeout_s: u32,
    #[serde(default)]
    pub protected: PathSet,
    pub engine_module: Option<String>,
    /// On the Hub, by id.
    #[serde(default)]
    pub models: Vec<String>,
    #[serde(default)]
    pub data: Vec<Data>,
    #[serde(default, deserialize_with = "crate::foundation::text::scalars_as_text")]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub image: Image,
    pub build: Option<Build>,
    pub server: Option<Server>,
    /// Never empty. The first is the primary one.
    #[serde(rename = "workload")]
    pub workloads: Vec<WorkloadEntry>,
    pub check: Option<Check>,
    pub published: Option<Published>,
    pub audit: Option<Audit>,
}

/// A file that commands find as `$EVALK_DATA/<file>`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    /// `hf://datasets/OWNER/NAME/PATH`, or a path.
    pub source: String,
    #[serde(alias = "name")]
    pub file: String,
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Image {
    pub base: String,
    /// Run once, with the network, in the parent's tree.
    pub setup: Vec<String>,
    /// Builds on `base`: `vllm`, `sglang`, or a path.
    pub dockerfile: Option<String>,
    /// For the Dockerfile's `ARG`s.
    #[serde(deserialize_with = "crate::foundation::text::scalars_as_text")]
    pub args: BTreeMap<String, String>,
    /// `base` has the parent commit installed already.
    pub ready_made: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    pub command: String,
    /// What the command reads besides the usual native and build files.
    #[serde(default)]
    pub inputs: PathSet,
    /// Files whose change the command would not honour.
    #[serde(default)]
    pub unsupported: PathSet,
    #[serde(default = "default_build_timeout_s")]
    pub timeout_s: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub command: String,
    /// The route that answers 2xx once the server is ready. Without one, an open port is enough.
    pub ready: Option<String>,
    /// The route that empties its prefix cache on a POST. Without one, each round gets a fresh server.
    pub reset: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkloadEntry {
    pub name: String,
    pub kind: Kind,
    #[serde(default)]
    pub command: String,
    metric: Option<Metric>,
    /// How often it runs in a timed launch.
    #[serde(default = "one")]
    pub rounds: u32,
    /// Instead of a command: the built-in probe of the prefix cache, at these context lengths.
    pub prefix_probe: Option<Vec<u32>>,
    /// Once the task is loaded, its cases stand in its place.
    matrix: Option<Matrix>,
    pub case: Option<Case>,
    /// Instead of a command: a Python file beside the task file, which evalk calls and times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) script: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    iterations: Option<u32>,
    /// The arms of a timed block are alive together, and alternate at each of the script's iterations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) take_turns: bool,
    /// Globs for more of the task's own files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
    /// A file of exact pins, from which evalk builds the environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    requirements: Option<String>,
    /// The version of Python in that environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    python: Option<String>,
    /// Once the task is loaded, its primary workload holds the contents of all the scripts and `files`.
    #[serde(default, skip_serializing_if = "OwnFiles::is_empty")]
    own_files: OwnFiles,
    /// Once the task is loaded, the lines of `requirements`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pins: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// A check has either this or `builtin`.
    pub command: Option<String>,
    pub builtin: Option<Builtin>,
    /// A server for the check alone, in a task that has none.
    pub server: Option<Server>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Builtin {
    /// Greedy completions of fixed prompts, from an OpenAI-compatible server.
    Completions,
}

impl Task {
    pub fn primary(&self) -> &WorkloadEntry {
        &self.workloads[0]
    }

    /// The server's command, if there is one, then the workloads'.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let server = self.server.iter().map(|server| server.command.as_str());
        let with_command = self
            .workloads
            .iter()
            .filter(|workload| !workload.is_script());
        server.chain(with_command.map(|workload| workload.command.as_str()))
    }

    /// The server that is up during the check. For the built-in check of an offline task, it has the benchmark's engine.
    pub fn check_server(&self) -> Option<Server> {
        let check = self.check.as_ref()?;
        let derived = || Server {
            command: EngineCommand::new(&self.primary().command).server(),
            ready: Some("/health".into()),
            reset: None,
        };
        self.server
            .clone()
            .or(check.server.clone())
            .or(check.builtin.map(|_| derived()))
    }

    /// Runs on an image that has the parent commit installed. Nothing is known about how to build in it.
    pub fn use_ready_made_image(&mut self, reference: String) -> Result<(), String> {
        self.image = Image {
            base: reference,
            ready_made: true,
            ..Image::default()
        };
        self.build = None;
        self.workloads[0].pins.clear();
        file::validate(self)
    }

    pub(crate) fn use_base_image(&mut self, reference: String) -> Result<(), String> {
        self.image.base = reference;
        file::validate(self)
    }

    /// The Python that the commands use.
    pub fn interpreter(&self) -> String {
        let is_python = |word: &&str| {
            let name = word.rsplit('/').next().unwrap_or(word);
            !word.contains(['=', ' '])
                && name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python"
        };
        let named = self.commands().find_map(|command| {
            CommandLine::new(command)
                .words()
                .find(is_python)
                .map(String::from)
        });
        named.unwrap_or_else(|| "python3".into())
    }

    /// The model that the commands name.
    pub fn llm_model(&self) -> Option<String> {
        self.commands()
            .find_map(|command| {
                CommandLine::new(command)
                    .value("--model|-path")
                    .map(String::from)
            })
            .or(self.models.first().cloned())
    }
}

impl WorkloadEntry {
    /// Whether it writes each request's figures to `$EVALK_RESULT`.
    pub fn has_result_file(&self) -> bool {
        self.command.contains("EVALK_RESULT")
    }

    pub fn metric(&self) -> Metric {
        self.metric.unwrap_or(self.kind.default_metric())
    }
}

impl Default for Image {
    fn default() -> Self {
        Self {
            base: "python:3.12-slim".into(),
            setup: Vec::new(),
            dockerfile: None,
            args: BTreeMap::new(),
            ready_made: false,
        }
    }
}

fn one() -> u32 {
    1
}

fn default_gpus() -> usize {
    1
}

fn default_timeout_s() -> u32 {
    1800
}

fn default_build_timeout_s() -> u32 {
    7200
}
