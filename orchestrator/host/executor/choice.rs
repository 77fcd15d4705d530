//! The executors' names, and how far each keeps a patch from the host.

use serde::{Deserialize, Serialize};

/// Every executor that there is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    clap::ValueEnum,
    sqlx::Type,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum ExecutorChoice {
    /// A fresh container for each launch
    Docker,
    /// Processes on this host, as in a rented pod; at most Landlock isolates them
    Process,
    /// A fresh container for each launch, with no daemon and no privilege, as on a cluster
    Apptainer,
}

/// The executors of the first release. That enum cannot grow, so the released types that hold one
/// take any other container for Docker's.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    clap::ValueEnum,
    sqlx::Type,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum ExecutorKind {
    /// A fresh container for each launch
    Docker,
    /// A process group on this host, with no isolation from the patches
    Process,
}

/// What stood between a launch and the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[sqlx(rename_all = "snake_case")]
pub enum Isolation {
    /// It could do whatever evalk's user can.
    None,
    /// It had only the files that it needs, but it had the host's network.
    Landlock,
    /// It had files, processes and a network of its own.
    Container,
}

impl ExecutorChoice {
    /// Whether a task's `[image]` is what its launches run in.
    pub fn uses_images(self) -> bool {
        self != Self::Process
    }

    /// The isolation of a task that asks for none.
    pub fn usual_isolation(self) -> Isolation {
        if self.uses_images() {
            Isolation::Container
        } else {
            Isolation::None
        }
    }

    pub const fn from_kind(kind: ExecutorKind) -> Self {
        match kind {
            ExecutorKind::Docker => Self::Docker,
            ExecutorKind::Process => Self::Process,
        }
    }

    pub const fn kind(self) -> ExecutorKind {
        match self {
            Self::Docker | Self::Apptainer => ExecutorKind::Docker,
            Self::Process => ExecutorKind::Process,
        }
    }
}

impl From<ExecutorChoice> for ExecutorKind {
    fn from(choice: ExecutorChoice) -> Self {
        choice.kind()
    }
}
