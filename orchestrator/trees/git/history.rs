//! Makes a repository from nothing, for the demos and for studies that have no source.

use std::path::Path;

use git2::{Repository, Signature, Time};

use super::Repo;
use super::write::{WriteError, write_tree};
use crate::trees::patch::Changes;

const BRANCH: &str = "refs/heads/main";

/// Commits each set of changes on top of the last, on `main` of a bare repository.
///
/// Returns the commits' hashes. The author and the time are fixed, so the same changes always give
/// the same hashes.
pub fn commit_all(path: &Path, commits: &[(&str, Changes)]) -> Result<Vec<String>, WriteError> {
    let repo = Repo {
        git: Repository::init_bare(path)?,
        name: path.display().to_string(),
        cache: None,
    };
    let git = &repo.git;
    let author = Signature::new("evalk", "evalk@localhost", &Time::new(0, 0))?;
    let empty_tree = git.treebuilder(None)?.write()?;

    let mut tree = git.find_tree(empty_tree)?;
    let mut parent = None;
    let mut hashes = Vec::new();
    for (message, changes) in commits {
        tree = git.find_tree(write_tree(&repo, &tree, changes)?)?;
        let parents: Vec<_> = parent.iter().collect();
        let id = git.commit(None, &author, &author, message, &tree, &parents)?;
        git.reference(BRANCH, id, true, message)?;

        parent = Some(git.find_commit(id)?);
        hashes.push(id.to_string());
    }
    git.set_head(BRANCH)?;
    Ok(hashes)
}
