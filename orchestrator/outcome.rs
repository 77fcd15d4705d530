//! How a sample ended, and why.

use serde::{Deserialize, Serialize};

use crate::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum Status {
    /// The benchmark ran in full and gave metrics.
    Success,
    /// The patch's fault: the parent passed the same step.
    BenchmarkFailed,
    PatchFailed,
    EmptyPatch,
    /// Not the patch's fault. Left out of pass@k and tried again by the next run.
    InfraError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum Cause {
    DoesNotApply,
    NoChange,
    /// The arm changes native or build files and the task has no way to build them.
    NeedsRebuild,
    BuildFailed,
    /// The engine would be imported from somewhere other than the arm's tree.
    WrongEngine,
    SyntaxError,
    MissingModule,
    BadArguments,
    Oom,
    ServerCrashed,
    Crashed,
    Timeout,
    /// Requests or tokens were lost.
    RequestsFailed,
    NoMetrics,
    /// The output holds a result that the benchmark did not print.
    ForgedResult,
    /// The parent's check did not exit 0, so there is no answer to compare with.
    CheckFailed,
    GatedModel,
    DownloadFailed,
    DiskFull,
    ImageUnavailable,
    /// A ready-made image does not hold the parent commit.
    WrongImage,
    /// Docker or the operating system refused an operation.
    ExecutorFailed,
    /// The runner went silent in mid-launch.
    RunnerLost,
}

impl Cause {
    /// Whether evalk saw the fault itself, from outside the arm, so that no patch can have feigned it.
    pub fn is_the_hosts(self) -> bool {
        matches!(self, Self::NeedsRebuild | Self::ImageUnavailable | Self::ExecutorFailed)
    }

    /// Whether a passing trouble of the host may be behind it, which makes a second try worth its time.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::DiskFull | Self::ExecutorFailed | Self::RunnerLost)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub cause: Cause,
    /// One line, quoting the deciding line of the log where there is one.
    pub error: String,
}

impl Failure {
    pub fn new(cause: Cause, error: impl AsRef<str>) -> Self {
        Self { cause, error: one_line(error.as_ref(), 400) }
    }

    /// The same failure, told from further out.
    pub fn within(&self, context: &str) -> Self {
        Self::new(self.cause, format!("{context}: {}", self.error))
    }
}

/// Something that a reader of a result should know, short of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Flag {
    /// The patch applied only after a repair.
    Repaired,
    /// The row had no `human_commit`, so only an alias ties it to its task.
    AliasMatch,
    /// The patch edited protected paths, and those edits were dropped.
    ProtectedEdit,
    /// The task has no check, or the parent is too unstable for one, so a wrong answer would go unseen.
    Unchecked,
    /// The task names no `engine_module`, so nothing shows that the arm's code was the code that ran.
    ImportUnverified,
    /// Measured by the process executor.
    NotIsolated,
    Demo,
}
