//! What the user can type or do about each error.
//!
//! A hint is one line. It speaks of the cause at hand, and does not list what else might be wrong.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::{Error, HubError};
use crate::foundation::outcome::{Cause, Failure};

/// Some variants of [`Error`] have many causes and hold only a text. They are released and cannot
/// gain a field, so the hint for the cause at hand follows this mark in that text.
const HINT_MARK: &str = "\nhint: ";

const FREE_THE_DISK: &str = "free some disk space (`evalk gc` removes evalk's unused images), \
    and run the command again";
const REACH_THE_HUB: &str = "check this host's network, HTTPS_PROXY and HF_ENDPOINT, \
    and run the command again";
const WAIT_FOR_THE_HUB: &str = "wait a few minutes and run the command again; \
    with HF_TOKEN set, the Hub allows more requests";

/// SQLite's primary result codes, from <https://sqlite.org/rescode.html>.
const SQLITE_BUSY: u8 = 5;
const SQLITE_READONLY: u8 = 8;
const SQLITE_CORRUPT: u8 = 11;
const SQLITE_FULL: u8 = 13;

impl Error {
    /// One line that says what to type or to do.
    pub fn hint(&self) -> &str {
        self.own_hint().unwrap_or_else(|| self.usual_hint())
    }

    /// The error for a failure that keeps a task from being measured.
    pub(crate) fn incomplete(failure: &Failure) -> Self {
        Self::Incomplete(failure.error.clone()).with_hint(failure.cause.hint())
    }

    /// Replaces the usual hint of a variant that holds only a text. `None` keeps the usual one.
    pub(crate) fn with_hint(mut self, hint: Option<&str>) -> Self {
        if let Some(hint) = hint
            && let Self::Incomplete(text)
            | Self::Unvalidated(text)
            | Self::Unlabelled(text)
            | Self::Slurm(text) = &mut self
        {
            *text = format!("{}{HINT_MARK}{hint}", without_hint(text));
        }
        self
    }

    /// The hint that [`Self::with_hint`] gave.
    fn own_hint(&self) -> Option<&str> {
        match self {
            Self::Incomplete(text)
            | Self::Unvalidated(text)
            | Self::Unlabelled(text)
            | Self::Slurm(text) => text.split_once(HINT_MARK).map(|(_, hint)| hint),
            _ => None,
        }
    }

    fn usual_hint(&self) -> &str {
        match self {
            Self::Usage { hint, .. } => hint,
            Self::Unreadable { path, .. } => for_reading(path),
            Self::Unwritable { source, .. } => for_writing(source),
            Self::BadFile { kind, .. } => for_file_of_kind(kind),
            Self::Hub { error, .. } => for_fetching(error),
            Self::Publish { error, .. } => for_publishing(error),
            Self::Database(error) => for_database(error),
            Self::BadTask { .. } | Self::UnusableTask { .. } => {
                "correct the task file, and try it with `evalk tasks check FILE`; \
                docs/tasks.md describes every key"
            }
            Self::BadPatches { .. } => {
                "correct the file so that each row has item_id, sample_index, agent_name, \
                model_name and model_patch, or give a folder of .diff files; see docs/patches.md"
            }
            Self::Unlabelled(_) => {
                "lower --max-chars if the warnings above say that a prompt was too long, or choose \
                another --model; then run the command again, which keeps the labels so far"
            }
            Self::WrongImage { .. } => {
                "give --image an image with the parent commit installed, \
                or leave it out to build one"
            }
            Self::BadRepository { .. } => {
                "correct `repo` (a public https URL, or a path from the task file's folder), \
                or clone the repository yourself and give its folder with --repo"
            }
            Self::UnknownCommit { .. } => {
                "give the full hash of a commit that a branch or a tag leads to; \
                in a clone of your own, run `git fetch` first"
            }
            Self::NoDocker(_) => {
                "start Docker or set DOCKER_HOST; `--executor apptainer` and `--executor process` \
                run without it"
            }
            Self::TooFewGpus { .. } => {
                "run it on a host with enough GPUs, and leave them all in --gpus and \
                CUDA_VISIBLE_DEVICES; `evalk doctor` shows those that evalk finds"
            }
            Self::BadDatabase { .. } => {
                "choose another folder with --home, or move this file away; it was left as it is"
            }
            Self::NewerDatabase(_) => {
                "upgrade evalk, or choose another folder with --home; the file was left as it is"
            }
            Self::Git(_) => {
                "run `evalk doctor` to check the disk; if it has room, remove the folder `repos` \
                from the home, and evalk mirrors the repositories again"
            }
            Self::Slurm(_) => {
                "run `sinfo` to check that Slurm answers here, and run the command again; \
                jobs that were submitted go on, and `evalk status` shows them"
            }
            Self::NotReady(_) => {
                "apply the remedy beside each finding above, and run `evalk doctor` again"
            }
            Self::Unvalidated(_) => {
                "read the output with `evalk logs --arm parent` or `--arm human`, \
                correct the task, and validate it again"
            }
            Self::Incomplete(_) => {
                "read the output with `evalk logs --failed`; \
                then run the command again, which takes up what is left"
            }
            Self::Interrupted => {
                "run the command again to take up the rest; finished samples are stored"
            }
        }
    }
}

impl Cause {
    /// What to do when this cause keeps samples from being judged. It is `None` for a fault in the
    /// task's own code or commands, where the thing to do is to read their output.
    pub(crate) fn hint(self) -> Option<&'static str> {
        let hint = match self {
            Self::GatedModel => {
                "accept the model's licence on its Hub page, set HF_TOKEN to a token of that \
                account, and run the command again"
            }
            Self::DownloadFailed => {
                "check that name in the task, and this host's way to the Hub (HTTPS_PROXY, \
                HF_ENDPOINT); then run the command again"
            }
            Self::ImageUnavailable => {
                "read any build's output with `evalk logs --failed --all`; for an image that \
                cannot be pulled, `docker pull` it yourself or name another with --base-image"
            }
            Self::DiskFull | Self::HostDiskFull => FREE_THE_DISK,
            Self::ExecutorLost => {
                "start Docker, check it with `docker info`, and run the command again"
            }
            Self::ExecutorFailed => {
                "run `evalk doctor --task ID` to see what this host lacks, \
                and then run the command again"
            }
            Self::GpuBusy | Self::Disturbed => {
                "see what else uses the GPU with `nvidia-smi`; wait for it or choose another \
                with --gpus, and run the command again"
            }
            Self::Timeout => {
                "see where it stood with `evalk logs --failed`; \
                if it was only slow, raise `timeout_s` in the task"
            }
            Self::Oom => {
                "see which memory ran out with `evalk logs --failed`; \
                raise --memory for the host's, or make the workload smaller for the GPU's"
            }
            _ => return None,
        };
        Some(hint)
    }
}

/// The part of an error's text that describes the problem.
pub(super) fn without_hint(text: &str) -> &str {
    text.split_once(HINT_MARK)
        .map_or(text, |(problem, _)| problem)
}

/// The error holds its cause only as text, so this asks the file system again.
fn for_reading(path: &Path) -> &'static str {
    match access(path, Access::READ_OK) {
        Err(Errno::ACCESS) => {
            "give your user the right to read it, or name a copy that you can read"
        }
        Err(_) if path != Path::new("-") => {
            "correct the path; it starts from the current folder, \
            or from the folder of the task or sweep file that names it"
        }
        Ok(()) if path.is_dir() => "name one of the files in this folder",
        _ => "save it as UTF-8 text, within the size limit that docs/inputs.md gives",
    }
}

fn for_writing(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => FREE_THE_DISK,
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            "make its folder with `mkdir -p`, or name another path"
        }
        ErrorKind::IsADirectory => "add a file's name to the path",
        _ => {
            "name a path that you may write to; for evalk's own files, choose a folder with --home"
        }
    }
}

fn for_file_of_kind(kind: &str) -> &'static str {
    match kind {
        "sweep file" => "correct the file; its keys are the options in `evalk sweep --help`",
        "study" => "correct the file; docs/studies.md describes every key",
        _ => {
            "correct what the error names, or give a kind of file that `evalk import --help` lists; \
            nothing was stored"
        }
    }
}

fn for_fetching(error: &HubError) -> &'static str {
    match error {
        HubError::Denied(_) => {
            "check the name, and set HF_TOKEN to a token that may read it, or run `hf auth login`"
        }
        HubError::NotFound => "correct the address, which reads hf://datasets/OWNER/NAME",
        HubError::Unreachable(_) => REACH_THE_HUB,
        HubError::RateLimited(_) => WAIT_FOR_THE_HUB,
        HubError::Moved | HubError::Other(_) => {
            "check the address and run the command again, \
            or download the files yourself and give their path"
        }
    }
}

fn for_publishing(error: &HubError) -> &'static str {
    match error {
        HubError::Denied(401) => {
            "set HF_TOKEN to a token with write access, or run `hf auth login`"
        }
        HubError::Denied(_) | HubError::NotFound => {
            "check the owner's name, and give the token write access to it"
        }
        HubError::Moved => {
            "publish again, which takes in the other commit's rows; nothing was lost"
        }
        HubError::Unreachable(_) => REACH_THE_HUB,
        HubError::RateLimited(_) => "wait a few minutes, and publish again",
        HubError::Other(_) => "publish again; it never commits the same rows twice",
    }
}

fn for_database(error: &sqlx::Error) -> &'static str {
    if let sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) = error {
        return "upgrade evalk if a later one has used this home; \
            if evalk.db was edited by hand, restore it from a copy";
    }
    match primary_code(error) {
        Some(SQLITE_FULL) => FREE_THE_DISK,
        Some(SQLITE_BUSY) => {
            "close the program that holds evalk.db locked, and run the command again"
        }
        Some(SQLITE_READONLY) => {
            "give your user the right to write to the home, or copy it and use the copy with --home"
        }
        Some(SQLITE_CORRUPT) => {
            "restore evalk.db from a copy, or save what it still holds with \
            `sqlite3 evalk.db .recover | sqlite3 new.db`"
        }
        _ => "run `evalk doctor` to check the home and its disk, and then run the command again",
    }
}

fn primary_code(error: &sqlx::Error) -> Option<u8> {
    let extended: u32 = error.as_database_error()?.code()?.parse().ok()?;
    // SQLite keeps the primary code in the lowest byte.
    Some(extended as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_causes_hint_replaces_the_usual_one_and_stays_out_of_the_message() {
        let error = Error::incomplete(&Failure::new(Cause::GpuBusy, "GPU 0 is in use"));
        assert_eq!(error.to_string(), "GPU 0 is in use");
        assert!(error.hint().contains("`nvidia-smi`"));

        let error = error.with_hint(Some("wait"));
        assert_eq!(error.to_string(), "GPU 0 is in use");
        assert_eq!(error.hint(), "wait");
    }

    #[test]
    fn a_fault_in_the_tasks_own_code_points_to_its_output() {
        let error = Error::incomplete(&Failure::new(Cause::Crashed, "exit 3"));
        assert!(error.hint().contains("`evalk logs --failed`"));
    }
}
