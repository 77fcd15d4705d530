//! Keeps the commits that were copied from users' clones, and chooses between them and the mirror.
//!
//! The copies have no history. They are kept apart from the mirror because a fetch assumes that a
//! commit which it has is there with all its ancestors.

use std::path::Path;

use git2::Oid;

use super::cache::Cache;
use super::{LocalClone, Network, Repo, damage, incomplete_clone, is_full_hash, message, mirror};
use crate::foundation::error::{Error, Result};

/// A repository in `folder` that has these revisions of `source`: its copies, or else its mirror.
///
/// Revisions may be replaced by their full hashes.
pub fn with_commits(
    folder: &Path,
    source: &str,
    revisions: &mut [String],
    network: Network,
) -> Result<Repo> {
    if let Some(clone) = incomplete_clone(source) {
        let mut lacking = copy_commits(folder, source, revisions, &[clone], network)?;
        if let Some(revision) = lacking.pop() {
            return Err(Error::UnknownCommit {
                repo: source.into(),
                revision,
            });
        }
    }

    let revisions: Vec<_> = revisions.iter().map(String::as_str).collect();
    let cache = Cache::copies(folder, source);
    if revisions.iter().all(|revision| is_full_hash(revision))
        && let Some(copies) = cache.open_existing()?
    {
        if let Err(error) = damage::check_commits(&copies.git, &revisions) {
            let stand_in = mirror_with_all(folder, source, &revisions, network);
            return stand_in.ok_or_else(|| cache.damaged(&message(&error)));
        }
        if copies.has_all_pinned(&revisions) {
            return Ok(copies);
        }
    }
    mirror(folder, source, &revisions, network)
}

/// The mirror, if it has these commits or can fetch them, to stand in for damaged copies.
fn mirror_with_all(
    folder: &Path,
    source: &str,
    revisions: &[&str],
    network: Network,
) -> Option<Repo> {
    tracing::info!("the commits copied for {source} are damaged, so its mirror is tried");
    match mirror(folder, source, revisions, network) {
        Ok(repo) if repo.has_all_pinned(revisions) => Some(repo),
        Ok(_) => None,
        Err(error) => {
            tracing::info!("{error}");
            None
        }
    }
}

/// Whether [`with_commits`] would have nothing to fetch. This waits for no lock.
pub fn is_at_hand(folder: &Path, source: &str, revisions: &[&str]) -> bool {
    let caches = [Cache::mirror(folder, source), Cache::copies(folder, source)];
    let mut repos = caches.iter().filter_map(Cache::peek);
    repos.any(|repo| repo.can_supply(revisions))
}

/// Copies each revision from the first clone that has it, and replaces it by its full hash.
///
/// This also mends a commit whose copy is damaged. Returns the revisions that no clone has.
pub fn copy_commits(
    folder: &Path,
    source: &str,
    revisions: &mut [String],
    clones: &[LocalClone],
    network: Network,
) -> Result<Vec<String>> {
    let cache = Cache::copies(folder, source);
    let locked = cache.lock()?;
    let copies = locked.open()?;

    let mut lacking = Vec::new();
    for revision in revisions {
        if copies.can_supply(&[revision]) {
            continue;
        }
        match copy_from_any(clones, revision, &copies, network)? {
            Some(commit) => *revision = commit.to_string(),
            None => lacking.push(revision.clone()),
        }
    }
    Ok(lacking)
}

/// `None` if no clone has the revision.
fn copy_from_any(
    clones: &[LocalClone],
    revision: &str,
    copies: &Repo,
    network: Network,
) -> Result<Option<Oid>> {
    // A partial clone may have the commit without its files, and a later clone may have both.
    let mut first_error = None;
    for clone in clones {
        let Some(commit) = clone.find(revision) else {
            continue;
        };
        match clone.copy_to(copies, commit, network) {
            Ok(()) => return Ok(Some(commit)),
            Err(error) => {
                tracing::debug!("cannot copy {commit}: {error}");
                first_error.get_or_insert(error);
            }
        }
    }

    match first_error {
        Some(error) => Err(error),
        None => Ok(None),
    }
}
