//! A task's `[audit]` table: what reading the engine's source suggests about the task.

use serde::{Deserialize, Serialize};

/// The warning that goes with an audit wherever one is shown.
pub const AUDIT_CAVEAT: &str =
    "an unverified hint, model-written from the source and never run on a GPU";

/// What reading a task's source suggests about it. See [`AUDIT_CAVEAT`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    /// The number of the human's pull request.
    pub pull_request: Option<u32>,
    pub measurable: Measurable,
    pub published_reaches_change: Reaches,
    pub reason: String,
    /// How the task's own commands differ from the published one.
    pub differences: String,
    /// Why the task is expected not to run as it stands.
    pub obstacle: Option<String>,
}

/// Whether a benchmark could show the gain from the human's change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Measurable {
    Likely,
    Doubtful,
    No,
}

/// Whether a command runs the code that the human changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reaches {
    Yes,
    Unsure,
    No,
}
