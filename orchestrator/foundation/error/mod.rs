//! Everything that can stop a command, with its wording and its exit code. [`hint`] has what to do
//! about each.
//!
//! A sample that fails is not here: that is a stored [`crate::foundation::outcome::Failure`].

mod hint;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::hint::without_hint;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {problem}", path.display())]
    Unreadable { path: PathBuf, problem: String },
    #[error("cannot write {}: {source}", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("{} is not a valid task: {problem}", path.display())]
    BadTask { path: PathBuf, problem: String },
    #[error("{} is not a valid {kind}: {problem}", path.display())]
    BadFile {
        path: PathBuf,
        kind: &'static str,
        problem: String,
    },
    #[error("the task {task} cannot be run: {problem}")]
    UnusableTask { task: String, problem: String },
    #[error("{} is not a valid list of patches: {problem}", path.display())]
    BadPatches { path: PathBuf, problem: String },
    #[error("cannot fetch {what}: {error}")]
    Hub { what: String, error: HubError },
    #[error("cannot publish to {repo}: {}", refusal(error))]
    Publish { repo: String, error: HubError },
    #[error("{}", without_hint(.0))]
    Unlabelled(String),
    #[error("the image {image} cannot be used: {problem}")]
    WrongImage { image: String, problem: String },
    #[error("{problem}")]
    Usage { problem: String, hint: String },
    #[error("cannot read the repository {repo}: {problem}")]
    BadRepository { repo: String, problem: String },
    #[error("{repo} has no commit `{revision}`")]
    UnknownCommit { repo: String, revision: String },
    #[error("no Docker engine answers: {0}")]
    NoDocker(String),
    #[error("the task needs {needed} GPU(s) and this host offers {offered}")]
    TooFewGpus { needed: usize, offered: usize },
    #[error("cannot open the database {}: {problem}", path.display())]
    BadDatabase { path: PathBuf, problem: String },
    #[error("the database {} was written by a newer evalk", .0.display())]
    NewerDatabase(PathBuf),
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("git failed: {}", .0.message())]
    Git(#[from] git2::Error),
    #[error("Slurm failed: {}", without_hint(.0))]
    Slurm(String),
    #[error("{}", without_hint(.0))]
    Incomplete(String),
    #[error("{}", without_hint(.0))]
    Unvalidated(String),
    #[error("this host is not ready: {0}")]
    NotReady(String),
    #[error("interrupted")]
    Interrupted,
}

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error("the Hub refuses access ({0}): it is gated or private, or the token is not valid")]
    Denied(u16),
    #[error("the Hub has no such repository or file")]
    NotFound,
    #[error("the Hub cannot be reached: {0}")]
    Unreachable(String),
    #[error("the Hub keeps refusing requests as too many")]
    RateLimited(Option<Duration>),
    #[error("the repository changed while the commit was being made (412)")]
    Moved,
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// For `map_err` on a write to `path`.
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self + '_ {
        move |source| Self::Unwritable {
            path: path.into(),
            source,
        }
    }

    /// 2 for bad usage or input, 1 for work that could not be done, and 130 after an interrupt.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Interrupted => 130,
            Self::Hub {
                error: HubError::Unreachable(_) | HubError::RateLimited(_),
                ..
            } => 1,
            Self::Unwritable { .. }
            | Self::Database(_)
            | Self::Git(_)
            | Self::Slurm(_)
            | Self::Publish { .. }
            | Self::Unlabelled(_)
            | Self::Incomplete(_)
            | Self::Unvalidated(_)
            | Self::NotReady(_) => 1,
            _ => 2,
        }
    }
}

fn refusal(error: &HubError) -> String {
    match error {
        HubError::Denied(401) => "the Hub does not accept the token, or there is none (401)".into(),
        HubError::Denied(_) => "the token may not write to it (403)".into(),
        other => other.to_string(),
    }
}

/// The end of an error's chain, which is what says "connection refused".
pub fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
