//! All talk with git: mirrors, commits and trees. Nothing is ever checked out.

mod clone;
mod copies;
mod history;
mod mirror;
mod tree;

use std::path::Path;

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};

pub(crate) use self::clone::LocalClone;
pub(crate) use self::copies::{copy_commits, incomplete_clone, is_at_hand, with_commits};
pub use self::history::commit_all;
pub use self::mirror::{Network, is_full_hash, is_remote, mirror};
pub use self::tree::{Snapshot, WriteError};
use crate::foundation::error::{Error, Result};

/// The identity of an arm.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type,
)]
#[sqlx(transparent)]
pub struct TreeId(pub String);

impl std::fmt::Display for TreeId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    pub tree: TreeId,
    pub subject: String,
}

pub struct Repo {
    git: Repository,
    /// What the user calls it.
    name: String,
}

impl Repo {
    /// Opens a repository so that whatever is written stays in memory and the folder is left untouched.
    pub fn open_scratch(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let git = Repository::open(path).map_err(|error| bad_repository(&name, &error))?;
        git.odb()?.add_new_mempack_backend(i32::MAX)?;
        Ok(Self { git, name })
    }

    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let commit = self
            .git
            .revparse_single(revision)
            .and_then(|object| object.peel_to_commit());
        let commit = commit.map_err(|_| Error::UnknownCommit {
            repo: self.name.clone(),
            revision: revision.into(),
        })?;
        let subject =
            String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned();
        Ok(Commit {
            id: commit.id().to_string(),
            tree: TreeId(commit.tree_id().to_string()),
            subject,
        })
    }

    pub fn snapshot(&self, tree: &TreeId) -> Result<Snapshot<'_>> {
        Ok(Snapshot::new(
            &self.git,
            self.git.find_tree(Oid::from_str(&tree.0)?)?,
        ))
    }
}

fn bad_repository(name: &str, error: &git2::Error) -> Error {
    Error::BadRepository {
        repo: name.into(),
        problem: crate::foundation::text::one_line(error.message(), 300),
    }
}
