//! Makes a repository from nothing, for the built-in tasks.

use std::path::Path;

use git2::{Repository, Signature, Time};

use super::{Snapshot, WriteError};
use crate::trees::patch::Changes;

/// Commits each set of changes on top of the last, on `main` of a bare repository. Author and time are fixed, so the
/// same changes always give the same commits. Returns their ids.
pub fn commit_all(path: &Path, commits: &[(&str, Changes)]) -> Result<Vec<String>, WriteError> {
    let git = Repository::init_bare(path)?;
    let author = Signature::new("evalk", "evalk@localhost", &Time::new(0, 0))?;
    let mut tree = git.find_tree(git.treebuilder(None)?.write()?)?;
    let mut history = Vec::new();
    for (message, changes) in commits {
        tree = git.find_tree(Snapshot::new(&git, tree).with_changes(changes)?.0.parse()?)?;
        let id = git.commit(
            None,
            &author,
            &author,
            message,
            &tree,
            history.last().as_slice(),
        )?;
        git.reference("refs/heads/main", id, true, message)?;
        history.push(git.find_commit(id)?);
    }
    git.set_head("refs/heads/main")?;
    Ok(history
        .iter()
        .map(|commit| commit.id().to_string())
        .collect())
}
