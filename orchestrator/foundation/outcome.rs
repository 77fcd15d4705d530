//! How a sample ended, and why.

use serde::{Deserialize, Serialize};

use crate::foundation::text::one_line;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    sqlx::Type,
)]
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

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    sqlx::Type,
)]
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
    /// The Docker engine does not answer.
    ExecutorLost,
    /// The disk is still full with the launch's own files gone.
    HostDiskFull,
    /// Something else holds the GPU's memory.
    GpuBusy,
    /// Another process or thermal throttling spoilt the launch.
    Disturbed,
}

impl Cause {
    /// Whether evalk saw the fault itself, from outside the arm, so that no patch can have feigned it.
    pub fn is_host_fault(self) -> bool {
        self.holds_up_everything()
            || matches!(
                self,
                Self::NeedsRebuild
                    | Self::ImageUnavailable
                    | Self::ExecutorFailed
                    | Self::Disturbed
            )
    }

    /// Whether the next arm would fare no better.
    pub fn holds_up_everything(self) -> bool {
        matches!(
            self,
            Self::ExecutorLost | Self::HostDiskFull | Self::GpuBusy
        )
    }

    /// How many more tries are worth their time, since a passing trouble of the host may be behind it.
    pub fn retries(self) -> u32 {
        match self {
            // With back-off, a minute: enough for Docker to restart.
            Self::ExecutorLost => 6,
            Self::Disturbed | Self::HostDiskFull => 3,
            Self::ExecutorFailed | Self::RunnerLost | Self::GpuBusy => 2,
            Self::DiskFull => 1,
            _ => 0,
        }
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
        Self {
            cause,
            error: one_line(error.as_ref(), 400),
        }
    }

    /// The same failure, told from further out.
    pub fn within(&self, context: &str) -> Self {
        Self::new(self.cause, format!("{context}: {}", self.error))
    }
}

/// Something that a reader of a result should know, short of a failure.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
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
    /// The row came from a file without reference runs.
    Imported,
    /// Its figures cannot have come from its command.
    ContradictsCommand,
}

/// More things that a reader should know. They are stored apart from [`Flag`], and a row shows both as its flags.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Caveat {
    /// The patch also changes native or build files. The workload uses none, so they were not built.
    NativeNotBuilt,
    /// The parent gave one answer to every seed, so a patch that only kept it would not be caught.
    ConstantAnswers,
}
