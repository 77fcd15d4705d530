//! Copies the objects of one commit, without its ancestors, between repositories.

use std::collections::HashSet;

use git2::{ObjectType, Oid, Repository};

/// Copies a commit with all its files.
///
/// An object is written only after all that it names. So whatever `to` has is whole, even after a
/// kill, and a folder that it has need not be entered.
pub fn copy_commit(from: &Repository, to: &Repository, commit: Oid) -> Result<(), git2::Error> {
    let source = from.odb()?;
    let destination = to.odb()?;
    let mut seen = HashSet::new();
    let lacking = list(from, commit, |id| {
        seen.insert(id) && !destination.exists(id)
    })?;

    for id in lacking {
        let object = source.read(id)?;
        destination.write(object.kind(), object.data())?;
    }
    Ok(())
}

/// The wanted objects of a commit, each after all that it names. An unwanted folder is not entered.
fn list(
    git: &Repository,
    commit: Oid,
    mut is_wanted: impl FnMut(Oid) -> bool,
) -> Result<Vec<Oid>, git2::Error> {
    let mut objects = Vec::new();
    let root = git.find_commit(commit)?.tree_id();
    list_folder(git, root, &mut is_wanted, &mut objects)?;
    if is_wanted(commit) {
        objects.push(commit);
    }
    Ok(objects)
}

fn list_folder(
    git: &Repository,
    folder: Oid,
    is_wanted: &mut impl FnMut(Oid) -> bool,
    objects: &mut Vec<Oid>,
) -> Result<(), git2::Error> {
    if !is_wanted(folder) {
        return Ok(());
    }
    for entry in &git.find_tree(folder)? {
        match entry.kind() {
            Some(ObjectType::Tree) => list_folder(git, entry.id(), is_wanted, objects)?,
            Some(ObjectType::Blob) if is_wanted(entry.id()) => objects.push(entry.id()),
            // A submodule's commit is in another repository.
            _ => {}
        }
    }
    objects.push(folder);
    Ok(())
}
