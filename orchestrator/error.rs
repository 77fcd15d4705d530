//! Everything that can stop a command, with its wording, its remedy and its exit code.
//!
//! A sample that fails is not here: that is a stored [`crate::outcome::Failure`].

use std::io;
use std::path::{Path, PathBuf};

use crate::hub::HubError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {problem}", path.display())]
    Unreadable { path: PathBuf, problem: String },
    #[error("cannot write {}: {source}", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("{} is not a valid task: {problem}", path.display())]
    BadTask { path: PathBuf, problem: String },
    #[error("the task {task} cannot be run: {problem}")]
    UnusableTask { task: String, problem: String },
    #[error("{} is not a valid list of patches: {problem}", path.display())]
    BadPatches { path: PathBuf, problem: String },
    #[error("cannot fetch {what}: {error}")]
    Hub { what: String, error: HubError },
    #[error("the image {image} cannot be used: {problem}")]
    WrongImage { image: String, problem: String },
    #[error("{problem}")]
    NothingSelected { problem: String, hint: String },
    #[error("cannot read the repository {repo}: {problem}")]
    BadRepository { repo: String, problem: String },
    #[error("{repo} has no commit `{revision}`")]
    UnknownCommit { repo: String, revision: String },
    #[error("no Docker engine answers: {0}")]
    NoDocker(String),
    #[error("skipped: the task needs {needed} GPU(s) and this host offers {offered}")]
    TooFewGpus { needed: usize, offered: usize },
    #[error("cannot open the database {}: {problem}", path.display())]
    BadDatabase { path: PathBuf, problem: String },
    #[error("the database {} was written by a newer evalk", .0.display())]
    NewerDatabase(PathBuf),
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("git failed: {}", .0.message())]
    Git(#[from] git2::Error),
    #[error("{0}")]
    Incomplete(String),
    #[error("{0}")]
    Unvalidated(String),
    #[error("this host is not ready: {0}")]
    NotReady(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// For `map_err` on a write to `path`.
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self + '_ {
        move |source| Self::Unwritable { path: path.into(), source }
    }

    pub fn hint(&self) -> &str {
        match self {
            Self::Unreadable { .. } => "check the path, and that it names a text file",
            Self::Unwritable { .. } => "check that the folder exists, is writable and has room",
            Self::BadTask { .. } | Self::UnusableTask { .. } => "docs/tasks.md describes every key",
            Self::BadPatches { .. } => {
                "a row has item_id, sample_index, agent_name, model_name and model_patch; docs/patches.md has the other formats"
            }
            Self::Hub { .. } => "check the name, the network and HF_TOKEN; --patches also takes a local file or folder",
            Self::WrongImage { .. } => {
                "give an image with the parent commit installed, or leave out --image to build one"
            }
            Self::NothingSelected { hint, .. } => hint,
            Self::BadRepository { .. } => {
                "give a public https URL or a path; in a task file a path is relative to that file"
            }
            Self::UnknownCommit { .. } => "give the full hash of a commit that a branch or a tag leads to",
            Self::NoDocker(_) => {
                "start Docker or set DOCKER_HOST; `--executor process` runs without it, and without isolation"
            }
            Self::TooFewGpus { .. } => "`evalk doctor` shows what was found; `--gpus 0,1` names the devices to use",
            Self::BadDatabase { .. } => "choose another folder with --home; the file was left as it is",
            Self::NewerDatabase(_) => "upgrade evalk; the file was left as it is",
            Self::Database(_) | Self::Git(_) => "`evalk doctor` checks the home folder and the free disk space",
            Self::Unvalidated(_) => "`evalk logs --task ID --arm parent` or `--arm human` shows the output",
            Self::NotReady(_) => "each finding has its remedy beside it",
            Self::Incomplete(_) => {
                "`evalk logs --failed` shows the output; running the command again takes up what is left"
            }
            Self::Interrupted => "finished samples are stored, and running the command again takes up the rest",
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Interrupted => 130,
            Self::Hub { error: HubError::Unreachable(_) | HubError::RateLimited(_), .. } => 1,
            Self::Unwritable { .. }
            | Self::Database(_)
            | Self::Git(_)
            | Self::Incomplete(_)
            | Self::Unvalidated(_)
            | Self::NotReady(_) => 1,
            _ => 2,
        }
    }
}

/// The end of an error's chain, which is what says "connection refused".
pub fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
