//! Gets a task's two commits into the home's mirror from clones that the user has.

use crate::error::{Error, Result};
use crate::git::{self, LocalClone, Network};
use crate::home::{Folder, Home};
use crate::task::Task;

/// Copies each of the task's commits from the first clone that has it, and gives the task its full hash. Returns the
/// commits that neither the clones nor the mirror have, which are left to the task's own repository.
pub fn take_from_clones(task: &mut Task, clones: &[LocalClone], home: &Home, network: Network) -> Result<Vec<String>> {
    let mirror = git::open_mirror(&home.folder(Folder::Repos)?, &task.repo)?;
    let mut lacking = Vec::new();
    for revision in [&mut task.parent_commit, &mut task.human_commit] {
        if git::is_full_hash(revision) && mirror.commit(revision).is_ok() {
            continue;
        }
        match take_commit(revision, clones, &mirror, network)? {
            Some(commit) => *revision = commit,
            None => lacking.push(revision.clone()),
        }
    }
    Ok(lacking)
}

/// A partial clone may have a commit without its files, and a later clone may have both.
fn take_commit(revision: &str, clones: &[LocalClone], mirror: &git::Repo, network: Network) -> Result<Option<String>> {
    let mut first_error = None;
    for clone in clones {
        let Some(commit) = clone.find(revision) else { continue };
        match clone.copy_to(mirror, &commit, network) {
            Ok(()) => return Ok(Some(commit)),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(None), Err)
}

/// A task's `repo` may itself be a shallow or partial clone, which cannot be mirrored whole.
pub fn take_from_incomplete_repo(task: &mut Task, home: &Home, network: Network) -> Result<()> {
    if git::is_remote(&task.repo) {
        return Ok(());
    }
    let path = task.repo.trim_start_matches("file://");
    let Some(clone) = LocalClone::open(path.as_ref()).ok().filter(LocalClone::is_incomplete) else { return Ok(()) };
    match take_from_clones(task, &[clone], home, network)?.pop() {
        Some(revision) => Err(Error::UnknownCommit { repo: task.repo.clone(), revision }),
        None => Ok(()),
    }
}
