//! A task: a repository, two commits and the workloads that tell them apart.

mod file;
mod paths;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::file::load;
pub use self::paths::PathSet;
use crate::command_line::CommandLine;
use crate::metric::{Kind, Metric};

/// The task file's own shape. The store keeps this form with every run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub id: String,
    /// Other values of `item_id` that mean this task.
    #[serde(default)]
    pub aliases: Vec<String>,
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
    #[serde(default, deserialize_with = "file::scalars_as_text")]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub image: Image,
    pub build: Option<Build>,
    pub server: Option<Server>,
    /// Never empty. The first is the primary one.
    #[serde(rename = "workload")]
    pub workloads: Vec<Workload>,
    pub check: Option<Check>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Image {
    pub base: String,
    /// Run once, with the network, in the parent's tree.
    pub setup: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    pub command: String,
    /// What the command reads besides the usual native and build files.
    #[serde(default)]
    pub inputs: PathSet,
    #[serde(default = "default_build_timeout_s")]
    pub timeout_s: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub command: String,
    /// The route that answers 2xx once the server is ready. Without one, an open port is enough.
    pub ready: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub name: String,
    pub kind: Kind,
    pub command: String,
    metric: Option<Metric>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub command: String,
}

impl Task {
    pub fn primary(&self) -> &Workload {
        &self.workloads[0]
    }

    /// The server's command, if there is one, then the workloads'.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let server = self.server.iter().map(|server| server.command.as_str());
        server.chain(self.workloads.iter().map(|workload| workload.command.as_str()))
    }

    /// The model that the commands name.
    pub fn llm_model(&self) -> Option<String> {
        self.commands().find_map(|command| CommandLine::new(command).value("--model|-path").map(String::from))
    }
}

impl Workload {
    pub fn metric(&self) -> Metric {
        self.metric.unwrap_or(self.kind.default_metric())
    }
}

impl Default for Image {
    fn default() -> Self {
        Self { base: "python:3.12-slim".into(), setup: Vec::new() }
    }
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
