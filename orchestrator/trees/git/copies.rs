//! Commits that were copied from users' clones, without their history.
//!
//! They are kept apart from the repository's mirror, since a fetch takes it that a commit which it has is there with all
//! its ancestors.

use std::path::Path;

use super::mirror::{has_all, open_existing, open_locked};
use super::{LocalClone, Network, Repo, is_full_hash, is_remote, mirror};
use crate::foundation::error::{Error, Result};

/// A repository in `folder` that has these revisions of `source`: its copied commits, or else its mirror. Revisions may
/// be replaced by their full hashes.
pub fn with_commits(
    folder: &Path,
    source: &str,
    revisions: &mut [String],
    network: Network,
) -> Result<Repo> {
    if let Some(clone) = incomplete_clone(source)
        && let Some(revision) = copy_commits(folder, source, revisions, &[clone], network)?.pop()
    {
        return Err(Error::UnknownCommit {
            repo: source.into(),
            revision,
        });
    }
    let revisions: Vec<_> = revisions.iter().map(String::as_str).collect();
    match open_existing(folder, &copies_name(source)).filter(|copies| has_all(copies, &revisions)) {
        Some(copies) => Ok(copies),
        None => mirror(folder, source, &revisions, network),
    }
}

/// Whether [`with_commits`] would have nothing to fetch. This waits for no lock.
pub fn is_at_hand(folder: &Path, source: &str, revisions: &[&str]) -> bool {
    let mut repos = [source, &copies_name(source)]
        .map(|name| open_existing(folder, name))
        .into_iter()
        .flatten();
    repos.any(|repo| has_all(&repo, revisions))
}

/// Copies each revision from the first clone that has it, and replaces it by its full hash. Returns those that none has.
pub fn copy_commits(
    folder: &Path,
    source: &str,
    revisions: &mut [String],
    clones: &[LocalClone],
    network: Network,
) -> Result<Vec<String>> {
    let (copies, _lock) = open_locked(folder, &copies_name(source))?;
    let mut lacking = Vec::new();
    for revision in revisions {
        if is_full_hash(revision) && copies.commit(revision).is_ok() {
            continue;
        }
        match copy_commit(revision, clones, &copies, network)? {
            Some(commit) => *revision = commit,
            None => lacking.push(revision.clone()),
        }
    }
    Ok(lacking)
}

/// A partial clone may have a commit without its files, and a later clone may have both.
fn copy_commit(
    revision: &str,
    clones: &[LocalClone],
    copies: &Repo,
    network: Network,
) -> Result<Option<String>> {
    let mut first_error = None;
    for clone in clones {
        let Some(commit) = clone.find(revision) else {
            continue;
        };
        match clone.copy_to(copies, &commit, network) {
            Ok(()) => return Ok(Some(commit)),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(None), Err)
}

/// `source` itself, if it is a shallow or partial clone, which cannot be mirrored.
pub fn incomplete_clone(source: &str) -> Option<LocalClone> {
    if is_remote(source) {
        return None;
    }
    LocalClone::open(source.trim_start_matches("file://").as_ref())
        .ok()
        .filter(LocalClone::is_incomplete)
}

fn copies_name(source: &str) -> String {
    format!("commits of {source}")
}
