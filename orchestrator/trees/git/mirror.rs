//! A bare copy of a task's repository, kept in the home so that later runs need no network.

use std::fs::File;
use std::path::Path;

use git2::{FetchOptions, FetchPrune, ProxyOptions, Repository};
use walkdir::WalkDir;

use super::{Repo, bad_repository};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};

const SOURCE_HEAD: &str = "refs/evalk/HEAD";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Allowed,
    /// A remote repository is taken as it was last fetched.
    Forbidden,
}

pub(super) fn open_existing(folder: &Path, source: &str) -> Option<Repo> {
    let git = Repository::open_bare(folder.join(digest::key(&source))).ok()?;
    Some(Repo {
        git,
        name: source.into(),
    })
}

/// Only a full hash cannot have moved.
pub(super) fn has_all(repo: &Repo, revisions: &[&str]) -> bool {
    revisions
        .iter()
        .all(|revision| is_full_hash(revision) && repo.commit(revision).is_ok())
}

/// Makes an empty one if there is none.
pub(super) fn open_locked(folder: &Path, source: &str) -> Result<(Repo, File)> {
    let path = folder.join(digest::key(&source));
    let lock_path = path.with_extension("lock");
    let lock = File::create(&lock_path).map_err(Error::writing(&lock_path))?;
    lock.lock().map_err(Error::writing(&lock_path))?;

    // With the lock held, any lock file of git's own is from a process that was killed.
    let files = WalkDir::new(&path)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != "objects")
        .flatten();
    let stale = files.filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "lock")
    });
    stale.for_each(|entry| _ = std::fs::remove_file(entry.path()));
    let repo = Repo {
        git: Repository::open_bare(&path).or_else(|_| Repository::init_bare(&path))?,
        name: source.into(),
    };
    Ok((repo, lock))
}

/// Opens the mirror of `source` in `folder`, fetching unless it holds `revisions` already and they cannot move.
pub fn mirror(folder: &Path, source: &str, revisions: &[&str], network: Network) -> Result<Repo> {
    let (repo, _lock) = open_locked(folder, source)?;
    if is_remote(source) && network == Network::Forbidden || has_all(&repo, revisions) {
        return Ok(repo);
    }
    let refspecs = [
        "+refs/heads/*:refs/heads/*",
        "+refs/tags/*:refs/tags/*",
        &format!("+HEAD:{SOURCE_HEAD}"),
    ];
    fetch(&repo.git, source, &refspecs).map_err(|error| bad_repository(source, &error))?;
    repo.git.reference_symbolic("HEAD", SOURCE_HEAD, true, "")?;
    for revision in revisions
        .iter()
        .filter(|revision| is_full_hash(revision) && repo.commit(revision).is_err())
    {
        // Many hosts also serve a commit that no branch leads to. If not, the caller reports it as unknown.
        let _ = fetch(
            &repo.git,
            source,
            &[&format!("+{revision}:refs/evalk/commits/{revision}")],
        );
    }
    Ok(repo)
}

pub fn is_remote(source: &str) -> bool {
    !source.starts_with('/') && !source.starts_with("file://")
}

pub fn is_full_hash(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn fetch(git: &Repository, source: &str, refspecs: &[&str]) -> Result<(), git2::Error> {
    if source.starts_with('/') {
        // Says what is wrong with a folder, where a fetch says only "unsupported URL protocol".
        Repository::open(source)?;
    }
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    let mut options = FetchOptions::new();
    options.proxy_options(proxy).prune(FetchPrune::On);
    git.remote_anonymous(source)?
        .fetch(refspecs, Some(&mut options), None)
}
