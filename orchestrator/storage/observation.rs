//! What was seen in a launch. The store holds these, and everything else is derived from them.

use serde::Serialize;

use crate::analysis::parse::Reading;
use crate::foundation::outcome::Failure;
use crate::foundation::phase::Phase;
use crate::host::executor::Finished;
use crate::host::slot::Telemetry;
use crate::trees::reach::Trace;

/// What a step of a launch is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum Role {
    /// Makes an image.
    Build,
    /// Finds out where the engine is imported from.
    Import,
    /// Runs the task's server.
    Server,
    /// Runs a workload once.
    Round,
    /// Empties the server's prefix cache.
    Reset,
    /// Holds what the relay saw of a round. Or it fetches a round's result file, which is then kept
    /// as that round's answer.
    Result,
    /// Reads which of the changed functions have run.
    Trace,
    /// Runs the task's check, whose output must equal the parent's.
    Check,
}

/// A launch that has ended, ready to be stored.
#[derive(Clone, Debug)]
pub struct Launch {
    pub phase: Phase,
    /// Timed launches are made in blocks, numbered from 1. Other launches have 0.
    pub block: u32,
    pub started_at: String,
    pub duration_s: f64,
    /// In the order in which they ended.
    pub steps: Vec<Step>,
    /// Which of the changed functions ran. Only an untimed launch that got through its workloads
    /// has this.
    pub trace: Option<Trace>,
    pub telemetry: Telemetry,
    pub failure: Option<Failure>,
}

/// One command of a launch.
#[derive(Clone, Debug)]
pub struct Step {
    pub role: Role,
    pub command: String,
    /// Seconds since the launch began.
    pub started_s: f64,
    pub finished: Finished,
    /// For a round: the mean power of the slot's GPUs while it measured.
    pub power_w: Option<f64>,
    /// For a round: the position of its workload in the task, and what it reported.
    pub round: Option<(usize, Reading)>,
}
