//! Keeps a bare copy of a task's repository in the home, so that later runs need no network.

use std::path::Path;

use git2::{FetchOptions, FetchPrune, ProxyOptions, Repository};

use super::cache::Cache;
use super::{Repo, bad_repository};
use crate::foundation::error::Result;

/// Where a mirror keeps the commit that is checked out at its source.
const SOURCE_HEAD: &str = "refs/evalk/HEAD";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Allowed,
    /// A remote repository is taken as it was last fetched. A local one is still fetched.
    Forbidden,
}

/// Opens the mirror of `source` in `folder`.
///
/// It is fetched first, unless all `revisions` are full hashes that it has already.
pub fn mirror(folder: &Path, source: &str, revisions: &[&str], network: Network) -> Result<Repo> {
    let cache = Cache::mirror(folder, source);
    let locked = cache.lock()?;
    let repo = locked.open()?;

    let may_fetch = network == Network::Allowed || !is_remote(source);
    if may_fetch && !repo.has_all_pinned(revisions) {
        fetch_branches(&repo.git, source).map_err(|error| bad_repository(source, &error))?;
        repo.git.reference_symbolic("HEAD", SOURCE_HEAD, true, "")?;
        fetch_lacking_commits(&repo, source, revisions);
    }
    Ok(repo)
}

/// Whether `source` is a URL on the network. A task's local path is absolute once it is loaded.
pub fn is_remote(source: &str) -> bool {
    !source.starts_with('/') && !source.starts_with("file://")
}

pub fn is_full_hash(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn fetch_branches(git: &Repository, source: &str) -> Result<(), git2::Error> {
    let head = format!("+HEAD:{SOURCE_HEAD}");
    let refspecs = [
        "+refs/heads/*:refs/heads/*",
        "+refs/tags/*:refs/tags/*",
        &head,
    ];
    fetch(git, source, &refspecs)
}

/// Many hosts also serve a commit that no branch leads to, if asked for it by its hash.
fn fetch_lacking_commits(repo: &Repo, source: &str, revisions: &[&str]) {
    for revision in revisions {
        if !is_full_hash(revision) || repo.has_pinned(revision) {
            continue;
        }
        let refspec = format!("+{revision}:refs/evalk/commits/{revision}");
        // Whoever asks for the commit later reports it as unknown.
        if let Err(error) = fetch(&repo.git, source, &[&refspec]) {
            tracing::info!("cannot fetch {revision} by its hash: {}", error.message());
        }
    }
}

fn fetch(git: &Repository, source: &str, refspecs: &[&str]) -> Result<(), git2::Error> {
    if source.starts_with('/') {
        // This says what is wrong with a folder, where a fetch says "unsupported URL protocol".
        Repository::open(source)?;
    }

    let mut proxy = ProxyOptions::new();
    proxy.auto();
    let mut options = FetchOptions::new();
    options.proxy_options(proxy).prune(FetchPrune::On);
    git.remote_anonymous(source)?
        .fetch(refspecs, Some(&mut options), None)
}
