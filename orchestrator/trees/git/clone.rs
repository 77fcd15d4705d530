//! Takes single commits from a user's own clone, which may lack the history behind them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use git2::{ErrorCode, ObjectType, Odb, Oid, Repository};

use super::{Network, Repo, bad_repository};
use crate::foundation::error::{Error, Result};

/// Git knows this tree without having it.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

pub struct LocalClone {
    git: Repository,
    path: PathBuf,
}

impl LocalClone {
    pub fn open(path: &Path) -> Result<Self> {
        let git = Repository::open(path)
            .map_err(|error| bad_repository(&path.display().to_string(), &error))?;
        Ok(Self {
            git,
            path: path.into(),
        })
    }

    /// Whether it is shallow or partial, so that it cannot be mirrored whole.
    pub fn is_incomplete(&self) -> bool {
        let packs = std::fs::read_dir(self.git.commondir().join("objects/pack"))
            .into_iter()
            .flatten()
            .flatten();
        let mut names = packs.map(|entry| entry.file_name());
        self.git.is_shallow() || names.any(|name| name.as_encoded_bytes().ends_with(b".promisor"))
    }

    /// The full hash, if the clone has such a commit.
    pub fn find(&self, revision: &str) -> Option<String> {
        Some(
            self.git
                .revparse_single(revision)
                .ok()?
                .peel_to_commit()
                .ok()?
                .id()
                .to_string(),
        )
    }

    /// Copies a commit with all its files, and none of its ancestors.
    pub fn copy_to(&self, copies: &Repo, commit: &str, network: Network) -> Result<()> {
        let mut copied = self.copy_commit(copies, commit);
        if is_missing(&copied) && network == Network::Allowed {
            self.fetch_missing_files(commit);
            copied = Self::open(&self.path)?.copy_commit(copies, commit);
        }
        if is_missing(&copied) {
            let path = self.path.display().to_string();
            let quoted = shlex::try_quote(&path).unwrap_or_default();
            return Err(Error::Usage {
                problem: format!("the partial clone {path} lacks files of the commit {commit}"),
                hint: format!(
                    "where its remote can be reached, `git -C {quoted} checkout {commit}` fetches them"
                ),
            });
        }
        Ok(copied?)
    }

    /// An object is written only after all that it names. So whatever was copied is whole, even after a kill.
    fn copy_commit(&self, copies: &Repo, commit: &str) -> Result<(), git2::Error> {
        let commit = self.git.find_commit(Oid::from_str(commit)?)?;
        let objects = Objects {
            from: self.git.odb()?,
            to: copies.git.odb()?,
        };
        self.copy_tree(commit.tree_id(), &objects)?;
        objects.copy(commit.id())
    }

    fn copy_tree(&self, tree: Oid, objects: &Objects) -> Result<(), git2::Error> {
        if objects.to.exists(tree) {
            return Ok(());
        }
        for entry in &self.git.find_tree(tree)? {
            match entry.kind() {
                Some(ObjectType::Tree) => self.copy_tree(entry.id(), objects)?,
                Some(ObjectType::Blob) => objects.copy(entry.id())?,
                // A submodule's commit is in another repository.
                _ => {}
            }
        }
        objects.copy(tree)
    }

    /// libgit2 cannot fill a partial clone. Git does so by itself, in one request, when a diff needs the files.
    fn fetch_missing_files(&self, commit: &str) {
        let mut git = Command::new("git");
        git.arg("-C")
            .arg(&self.path)
            .args(["diff", "--shortstat", EMPTY_TREE, commit]);
        git.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
        // The copy that follows shows whether it worked.
        let _ = git.output();
    }
}

struct Objects<'r> {
    from: Odb<'r>,
    to: Odb<'r>,
}

impl Objects<'_> {
    fn copy(&self, id: Oid) -> Result<(), git2::Error> {
        if !self.to.exists(id) {
            let object = self.from.read(id)?;
            self.to.write(object.kind(), object.data())?;
        }
        Ok(())
    }
}

fn is_missing(copied: &Result<(), git2::Error>) -> bool {
    copied
        .as_ref()
        .is_err_and(|error| error.code() == ErrorCode::NotFound)
}
