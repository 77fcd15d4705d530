//! Everything that can stop a command, with its wording, its remedy and its exit code.
//!
//! A sample that fails is not here: that is a stored [`crate::foundation::outcome::Failure`].

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    #[error("{0}")]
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
    #[error("Slurm failed: {0}")]
    Slurm(String),
    #[error("{0}")]
    Incomplete(String),
    #[error("{0}")]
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

    pub fn hint(&self) -> &str {
        match self {
            Self::Unreadable { .. } => "check the path, and that it names a text file",
            Self::Unwritable { .. } => "check that the folder exists, is writable and has room",
            Self::BadTask { .. } | Self::UnusableTask { .. } => "docs/tasks.md describes every key",
            Self::BadFile {
                kind: "sweep file", ..
            } => "its keys are the options in `evalk sweep --help`",
            Self::BadFile { kind: "study", .. } => "docs/studies.md describes every key",
            Self::BadFile { .. } => {
                "nothing was stored; docs/publishing.md lists what can be imported"
            }
            Self::BadPatches { .. } => {
                "a row has item_id, sample_index, agent_name, model_name and model_patch; docs/patches.md has the other formats"
            }
            Self::Hub { .. } => {
                "check the name, the network and HF_TOKEN; --patches also takes a local file or folder"
            }
            Self::Publish {
                error: HubError::Denied(401),
                ..
            } => "set HF_TOKEN to a token with write access, or run `hf auth login`",
            Self::Publish {
                error: HubError::Denied(_),
                ..
            } => "check the owner's name, and give the token write access to it",
            Self::Publish {
                error: HubError::Moved,
                ..
            } => "nothing was lost; publish again, which takes the other commit's rows in",
            Self::Publish { .. } => {
                "check the network and HF_ENDPOINT, and publish again; it never commits twice"
            }
            Self::Unlabelled(_) => {
                "check --endpoint, --model and OPENAI_API_KEY, or lower --max-chars; answers so far are kept"
            }
            Self::WrongImage { .. } => {
                "give an image with the parent commit installed, or leave out --image to build one"
            }
            Self::Usage { hint, .. } => hint,
            Self::BadRepository { .. } => {
                "give a public https URL or a path; in a task file a path is relative to that file"
            }
            Self::UnknownCommit { .. } => {
                "give the full hash of a commit that a branch or a tag leads to"
            }
            Self::NoDocker(_) => {
                "start Docker or set DOCKER_HOST; `--executor process` runs without it, and without isolation"
            }
            Self::TooFewGpus { .. } => {
                "`evalk doctor` shows what was found; `--gpus 0,1` names the devices to use"
            }
            Self::BadDatabase { .. } => {
                "choose another folder with --home; the file was left as it is"
            }
            Self::NewerDatabase(_) => "upgrade evalk; the file was left as it is",
            Self::Database(_) | Self::Git(_) => {
                "`evalk doctor` checks the home folder and the disk, and `evalk gc` frees some"
            }
            Self::Unvalidated(_) => {
                "`evalk logs --task ID --arm parent` or `--arm human` shows the output"
            }
            Self::Slurm(_) => {
                "check that `sbatch` and `squeue` work here, and the partition, account and limits"
            }
            Self::NotReady(_) => "each finding has its remedy beside it",
            Self::Incomplete(_) => {
                "`evalk logs --failed` shows the output; running the command again takes up what is left"
            }
            Self::Interrupted => {
                "finished samples are stored, and running the command again takes up the rest"
            }
        }
    }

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
