//! The agents' patches: [`load`] reads them from wherever they are, and [`select()`] chooses those
//! that a run evaluates.
//!
//! ```text
//! --patches -> Source::of -> hub | iso_bench | diffs | tables -> Records -> select -> Samples
//! ```
//!
//! Without `--patches`, [`load_published`] reads ISO-Bench's own patches through `published`.
//!
//! # A new source of patches goes here
//!
//! 1. Write a file beside this one, whose `read` returns [`Record`]s. `diffs.rs` is a short
//!    example.
//! 2. Add a variant to [`Source`], at the end of this file, and call the reader in `Source::read`.
//! 3. Recognise it in `Source::of_folder` if it is a layout of files, and otherwise in
//!    `Source::of`. A folder that should not be listed whole, such as a git working tree, also
//!    belongs in `Source::of`.
//! 4. Add a row to the table in docs/patches.md, and a test to tests/cli/sources.rs.
//!
//! No other code knows where a record came from.

// The sources, one to a file.
mod diffs;
mod hub;
mod iso_bench;
mod published;
mod tables;

// What they share.
mod agent;
mod files;
mod row;
mod select;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::agent::{Agent, AgentFilter};
use self::files::Listing;
pub use self::select::{Selection, select};
use crate::foundation::error::{Error, Result};
use crate::foundation::event::Listener;
use crate::foundation::home::Home;
use crate::input::tabular::parquet;
use crate::input::task::{Task, catalogue};

/// A patch as its source gave it, which may leave its task and its index unsaid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The source's own name for the task. A record with neither this nor `human_commit` is for
    /// whichever task is being run.
    pub item_id: Option<String>,
    pub agent: Agent,
    /// Which of the agent's attempts it is. Records without one are numbered in the order read.
    pub index: Option<u32>,
    /// In lower case, and perhaps abbreviated. It decides the task, whatever `item_id` says.
    pub human_commit: Option<String>,
    /// ISO 8601. It only decides between duplicates.
    pub collected_at: Option<String>,
    /// Empty if the agent gave none.
    pub patch: Vec<u8>,
}

/// One patch by one agent for one task: a [`Record`] that has been chosen and numbered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// The source's own name for the task.
    pub item_id: String,
    pub agent: Agent,
    pub index: u32,
    /// Only an alias ties it to the task, and aliases differ between collections.
    pub by_alias: bool,
    pub patch: Vec<u8>,
}

impl Sample {
    /// Such as "agent/model #3".
    pub fn label(&self) -> String {
        self.agent.sample_label(self.index)
    }
}

/// Reads the patches in a data set on the Hub, a folder or a file. It is an error if there is none.
pub async fn load(source: &Path, home: &Home, listener: &dyn Listener) -> Result<Vec<Record>> {
    let records = Source::of(source)?.read(home, listener).await?;
    unless_empty(records, source)
}

/// Reads the patches that ISO-Bench published for these built-in tasks.
pub(crate) async fn load_published(
    tasks: &[Task],
    home: &Home,
    listener: &dyn Listener,
) -> Result<Vec<Record>> {
    let records = published::read(tasks, home, listener).await?;
    unless_empty(records, Path::new(catalogue::PATCHES))
}

fn unless_empty(records: Vec<Record>, source: &Path) -> Result<Vec<Record>> {
    if records.is_empty() {
        let problem = "it holds no patch; give diffs, ISO-Bench runs, or rows in JSON or Parquet";
        return Err(bad_patches(source, problem));
    }
    Ok(records)
}

/// A kind of source, with what its reader needs.
#[derive(strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Source {
    /// A data set on the Hub.
    Hub { address: String },
    /// The folders that ISO-Bench leaves, one for each attempt.
    IsoBench { runs: Vec<PathBuf> },
    /// Plain diffs, in or below the folder `root`.
    Diffs { root: PathBuf, files: Vec<PathBuf> },
    /// Files of rows, in JSON or Parquet.
    Tables { files: Vec<PathBuf> },
}

impl Source {
    /// Tells what kind of source an argument of `--patches` names. The first kind that fits wins.
    fn of(path: &Path) -> Result<Self> {
        let source = if let Some(address) = hub::address(path) {
            Self::Hub {
                address: address.into(),
            }
        } else if path.is_dir() {
            Self::of_folder(path)?
        } else if diffs::is_diff(path) && !parquet::is_parquet(path) {
            Self::Diffs {
                root: path.parent().unwrap_or(path).into(),
                files: vec![path.into()],
            }
        } else {
            Self::Tables {
                files: vec![path.into()],
            }
        };
        tracing::info!("reading patches from {} as {source}", path.display());
        Ok(source)
    }

    /// The more particular layouts come first, because they hold diffs and JSON files too.
    fn of_folder(folder: &Path) -> Result<Self> {
        let Listing { root, mut files } = Listing::of(folder)?;

        let runs = iso_bench::runs(&files);
        if !runs.is_empty() {
            return Ok(Self::IsoBench { runs });
        }
        if files.iter().any(|file| diffs::is_diff(file)) {
            files.retain(|file| diffs::is_diff(file));
            return Ok(Self::Diffs { root, files });
        }
        files.retain(|file| tables::is_table(file));
        Ok(Self::Tables { files })
    }

    async fn read(self, home: &Home, listener: &dyn Listener) -> Result<Vec<Record>> {
        match self {
            Self::Hub { address } => hub::read(&address, home, listener).await,
            Self::IsoBench { runs } => iso_bench::read(&runs),
            Self::Diffs { root, files } => diffs::read(&root, &files),
            Self::Tables { files } => tables::read(&files),
        }
    }
}

fn bad_patches(path: &Path, problem: impl ToString) -> Error {
    Error::BadPatches {
        path: path.into(),
        problem: problem.to_string(),
    }
}
