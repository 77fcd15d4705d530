//! Keeps a bare copy of a task's repository in the home, so that later runs need no network.

use std::path::Path;

use super::cache::{Cache, LockedCache};
use super::{Repo, bad_repository, damage, fetch, message, shell_word};
use crate::foundation::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Allowed,
    /// A remote repository is taken as it was last fetched. A local one is still fetched.
    Forbidden,
}

/// Opens the mirror of `source` in `folder`.
///
/// It is fetched first, unless all `revisions` are full hashes that it has already. If they cannot
/// be read from it, it is fetched again from nothing.
pub fn mirror(folder: &Path, source: &str, revisions: &[&str], network: Network) -> Result<Repo> {
    let cache = Cache::mirror(folder, source);
    let locked = cache.lock()?;
    let repo = locked.open()?;

    let may_fetch = network == Network::Allowed || !is_remote(source);
    let mut fetched = Ok(());
    if may_fetch && !repo.has_all_pinned(revisions) {
        fetched = fetch::update(&repo, source, revisions);
    }

    if let Err(error) = damage::check_mirror(&repo.git, revisions) {
        let problem = message(&error);
        if !may_fetch {
            return Err(cache.damaged(&problem));
        }
        return match replace(&locked, repo, source, revisions, &problem) {
            Err(Error::BadRepository { problem: why, .. }) => {
                let problem = format!("{problem}; fetching it again failed: {why}");
                Err(cache.damaged(&problem))
            }
            replaced => replaced,
        };
    }

    match fetched {
        Ok(()) => Ok(repo),
        // Either side may be damaged. If it is the source, the new fetch fails too.
        Err(error) if damage::may_explain(&error) => {
            replace(&locked, repo, source, revisions, &message(&error))
        }
        Err(error) => Err(bad_repository(source, &error)),
    }
}

/// Fetches a new mirror beside a damaged one, which stays in place unless the new one is sound.
fn replace(
    locked: &LockedCache,
    damaged: Repo,
    source: &str,
    revisions: &[&str],
    problem: &str,
) -> Result<Repo> {
    tracing::info!("the mirror of {source} cannot be used: {problem}");
    // libgit2 shares open packs by their paths, and the new pack may get the damaged one's name.
    drop(damaged);

    let replacement = locked.begin_replacement()?;
    fetch::update(&replacement.repo, source, revisions)
        .and_then(|()| damage::check_commits(&replacement.repo.git, revisions))
        .map_err(|error| bad_repository(source, &error))?;

    let aside = shell_word(&replacement.install()?);
    tracing::warn!(
        "the mirror of {source} was damaged and has been fetched again; the old one is kept in \
         case it holds a commit that the repository has lost, and `rm -rf {aside}` removes it"
    );
    locked.open()
}

/// Whether `source` is a URL on the network. A task's local path is absolute once it is loaded.
pub fn is_remote(source: &str) -> bool {
    !source.starts_with('/') && !source.starts_with("file://")
}

pub fn is_full_hash(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}
