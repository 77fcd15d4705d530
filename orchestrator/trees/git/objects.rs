//! Lists, copies and writes single git objects, and replaces those that cannot be read.

use std::collections::BTreeSet;
use std::fs;

use git2::{ObjectType, Oid, Repository};

use super::Repo;
use crate::foundation::activity::{Activity, Progress};

/// The side on which a copy failed.
#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error(transparent)]
    Source(git2::Error),
    #[error(transparent)]
    Destination(#[from] git2::Error),
}

/// Copies a commit with all its files, and none of its ancestors.
///
/// The commit itself comes last, so that a copy that is killed leaves no commit with files missing.
pub fn copy_commit(
    from: &Repository,
    to: &Repo,
    commit: Oid,
    activity: &Activity,
) -> Result<(), CopyError> {
    let root = from
        .find_commit(commit)
        .map_err(CopyError::Source)?
        .tree_id();
    let files = list_files(&to.git, root, |folder| copy(from, to, folder))?;

    for (done, file) in (1..).zip(&files) {
        copy(from, to, *file)?;
        activity.set_progress(Progress::Items {
            done,
            total: files.len() as u64,
            unit: "files",
        });
    }
    copy(from, to, commit)
}

/// Copies an object, unless `to` has it and can read it.
fn copy(from: &Repository, to: &Repo, id: Oid) -> Result<(), CopyError> {
    let destination = to.git.odb()?;
    if destination.read(id).is_ok() {
        return Ok(());
    }
    let source = from.odb().map_err(CopyError::Source)?;
    let object = source.read(id).map_err(CopyError::Source)?;
    write_readable(to, || destination.write(object.kind(), object.data()))?;
    Ok(())
}

/// The distinct files below `root`. `prepare` is called for each folder before that is read.
pub fn list_files<E: From<git2::Error>>(
    git: &Repository,
    root: Oid,
    mut prepare: impl FnMut(Oid) -> Result<(), E>,
) -> Result<BTreeSet<Oid>, E> {
    let mut files = BTreeSet::new();
    let mut seen_folders = BTreeSet::new();
    let mut folders = vec![root];
    while let Some(folder) = folders.pop() {
        if !seen_folders.insert(folder) {
            continue;
        }
        prepare(folder)?;
        for entry in &git.find_tree(folder)? {
            match entry.kind() {
                Some(ObjectType::Tree) => folders.push(entry.id()),
                Some(ObjectType::Blob) => {
                    files.insert(entry.id());
                }
                // A submodule's commit is in another repository.
                _ => {}
            }
        }
    }
    Ok(files)
}

/// Has `write` write an object. In one of the home's repositories, it can then be read.
///
/// libgit2 writes nothing if the object's file exists, even if a power cut has left that empty.
pub fn write_readable(
    repo: &Repo,
    write: impl Fn() -> Result<Oid, git2::Error>,
) -> Result<Oid, git2::Error> {
    let id = write()?;
    let odb = repo.git.odb()?;
    if repo.cache.is_none() || odb.read(id).is_ok() {
        return Ok(id);
    }

    let hash = id.to_string();
    let (folder, name) = hash.split_at(2);
    let path = repo.git.path().join("objects").join(folder).join(name);
    match fs::remove_file(&path) {
        Ok(()) => tracing::info!("writing the damaged object {} again", path.display()),
        Err(error) => tracing::debug!("cannot remove {}: {error}", path.display()),
    }
    write()?;
    odb.read(id)?;
    Ok(id)
}
