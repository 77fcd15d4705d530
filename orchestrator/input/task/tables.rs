//! The small tables of a task file: `[[data]]`, `[image]`, `[build]`, `[server]` and `[check]`.
//!
//! Their serialised form is hashed into every result's key, as [`super::Task`] explains.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::PathSet;
use crate::foundation::text::scalars_as_text;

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

/// How to make the image that every arm starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Image {
    pub base: String,
    /// Commands that run once, with the network, in the parent's tree.
    pub setup: Vec<String>,
    /// A Dockerfile that builds on `base`: `vllm`, `sglang`, or a path.
    pub dockerfile: Option<String>,
    /// Values for the Dockerfile's `ARG`s.
    #[serde(deserialize_with = "scalars_as_text")]
    pub args: BTreeMap<String, String>,
    /// Whether `base` has the parent commit installed already.
    pub ready_made: bool,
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

/// How to rebuild the engine for an arm that changes native code or build files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    pub command: String,
    /// What the command reads besides the usual native and build files.
    #[serde(default)]
    pub inputs: PathSet,
    /// Files whose change would have no effect, even after the command has run.
    #[serde(default)]
    pub unsupported: PathSet,
    #[serde(default = "default_build_timeout_s")]
    pub timeout_s: u32,
}

fn default_build_timeout_s() -> u32 {
    7200
}

/// A server that runs in the arm, and that clients send their requests to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub command: String,
    /// The route that answers 2xx once the server is ready. Without one, an open port is enough.
    pub ready: Option<String>,
    /// The route that empties the prefix cache on a POST. Without one, each round gets a fresh
    /// server.
    pub reset: Option<String>,
}

/// How to tell that an arm still gives the parent's answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// A check has either this or `builtin`.
    pub command: Option<String>,
    pub builtin: Option<Builtin>,
    /// A server for the check alone, in a task that has none.
    pub server: Option<Server>,
}

/// A check that evalk makes itself, with no command from the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Builtin {
    /// The parent scores a server's replies, to fixed prompts and to the timed requests.
    Completions,
}
