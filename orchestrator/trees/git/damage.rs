//! Finds damage in one of the home's repositories before anything is made from it.
//!
//! Otherwise a file that cannot be read would look like a file that a patch should not name, and
//! the sample would be blamed. Only what a task needs is read, since a whole mirror takes minutes.

use std::collections::BTreeSet;

use git2::{Commit, ErrorClass, ErrorCode, Oid, Repository};

use super::{find_commit, objects};

/// Reads every file of these commits. A revision that the repository does not know is no damage.
pub fn check_commits(git: &Repository, revisions: &[&str]) -> Result<(), git2::Error> {
    let mut files = BTreeSet::new();
    for revision in revisions {
        match find_commit(git, revision) {
            Ok(commit) => files.extend(files_of(git, &commit)?),
            Err(error) if is_unreadable(&error) => return Err(error),
            Err(_) => {}
        }
    }

    // Reading an object checks its hash.
    let odb = git.odb()?;
    for file in files {
        odb.read(file)?;
    }
    Ok(())
}

fn files_of(git: &Repository, commit: &Commit) -> Result<BTreeSet<Oid>, git2::Error> {
    objects::list_files(git, commit.tree_id(), |_| Ok(()))
}

/// Does as [`check_commits`]. If a revision is unknown, it also looks for a gap in the history.
pub fn check_mirror(git: &Repository, revisions: &[&str]) -> Result<(), git2::Error> {
    check_commits(git, revisions)?;
    let mut commits = revisions.iter().map(|revision| find_commit(git, revision));
    if commits.all(|commit| commit.is_ok()) {
        return Ok(());
    }

    let mut history = git.revwalk()?;
    history.push_glob("*")?;
    for commit in history {
        commit?;
    }
    Ok(())
}

/// Whether an error is about a repository's contents, and not the network, the disk or a setting.
pub fn may_explain(error: &git2::Error) -> bool {
    matches!(
        error.class(),
        ErrorClass::Odb
            | ErrorClass::Object
            | ErrorClass::Tree
            | ErrorClass::Zlib
            | ErrorClass::Indexer
            | ErrorClass::Reference
    )
}

/// Tells a revision that leads to something broken from one that is mistyped or leads nowhere.
pub fn is_unreadable(error: &git2::Error) -> bool {
    let is_mistyped = matches!(
        error.code(),
        ErrorCode::NotFound | ErrorCode::Ambiguous | ErrorCode::InvalidSpec | ErrorCode::Peel
    );
    !is_mistyped && may_explain(error)
}
