//! Carries out one commit's file patches.

use std::path::Path;

use super::header::Action;
use super::split::{Body, FilePatch};
use super::{Applied, Base, File, MODE_FILE, MODE_SYMLINK, Refusal, Repair, Repairs, place};

/// ISO-Bench's harness writes this file into the work tree and then diffs the tree.
const STRAY_PATCH_FILE: &str = "model_patch.diff";
/// Copies and compressed hunks let a small patch make much data.
const RESULT_LIMIT: usize = 4 * super::SIZE_LIMIT;

pub fn commit(
    patches: &[FilePatch],
    base: &impl Base,
    applied: &mut Applied,
) -> Result<(), Refusal> {
    let patches: Vec<_> = patches
        .iter()
        .filter(|patch| !is_dropped(patch, &mut applied.repairs))
        .collect();
    // Renames and copies read the tree as it was before the commit, so their order does not matter.
    let before = applied.changes.clone();
    let original = |path: &Path| before.get(path).cloned().unwrap_or_else(|| base.file(path));
    for patch in &patches {
        if let Action::Rename { from, .. } = &patch.header.action {
            applied.changes.insert(from.clone(), None);
        }
    }
    let mut total: usize = before
        .values()
        .flatten()
        .map(|file| file.contents.len())
        .sum();
    for patch in patches {
        let path = patch.header.path();
        let refuse = |problem: &str| Refusal::about(path, problem);
        let current = applied
            .changes
            .get(path)
            .cloned()
            .unwrap_or_else(|| base.file(path));
        let empty = || File {
            mode: MODE_FILE,
            contents: Vec::new(),
        };
        let old = match (&patch.header.action, current) {
            (Action::Modify(_) | Action::Delete(_), Some(file)) => file,
            // `diff -N` does not mark a new file.
            (Action::Modify(_), None) if only_adds(&patch.body) => empty(),
            (Action::Modify(_) | Action::Delete(_), None) => {
                return Err(refuse("there is no such file"));
            }
            (_, Some(_)) => return Err(refuse("the patch creates it, but it exists")),
            (Action::Create(_), None) => empty(),
            (Action::Rename { from, .. } | Action::Copy { from, .. }, None) => {
                original(from).ok_or_else(|| Refusal::about(from, "there is no such file"))?
            }
        };
        let new = rewrite(patch, old, &mut applied.repairs).map_err(|problem| refuse(&problem))?;
        total += new.as_ref().map_or(0, |file| file.contents.len());
        if total > RESULT_LIMIT {
            return Err(refuse(&format!(
                "the patched files exceed {} MiB",
                RESULT_LIMIT / crate::foundation::text::MIB
            )));
        }
        applied.changes.insert(path.into(), new);
    }
    Ok(())
}

fn is_dropped(patch: &FilePatch, repairs: &mut Repairs) -> bool {
    let repair = match (&patch.header.action, &patch.body) {
        (Action::Create(path), _) if path.ends_with(STRAY_PATCH_FILE) => Repair::StrayPatchFile,
        (Action::Delete(_), _) => return false,
        (_, Body::Stub) => Repair::BinaryStub,
        _ => return false,
    };
    repairs.insert(repair);
    true
}

fn only_adds(body: &Body) -> bool {
    matches!(body, Body::Text(hunks) if matches!(&hunks[..], [hunk] if hunk.old().is_empty() && hunk.start == Some(0)))
}

fn rewrite(
    FilePatch { header, body }: &FilePatch,
    old: File,
    repairs: &mut Repairs,
) -> Result<Option<File>, String> {
    let (is_new, is_deleted) = (
        matches!(header.action, Action::Create(_)),
        matches!(header.action, Action::Delete(_)),
    );
    let contents = match body {
        // `git diff -D` leaves out the lines of a deleted file.
        Body::Text(hunks) if hunks.is_empty() && is_deleted => Vec::new(),
        Body::Text(hunks) if hunks.is_empty() => {
            let only_names_it =
                matches!(header.action, Action::Modify(_)) && header.new_mode.is_none();
            if only_names_it || (header.promises_hunks && !is_new) {
                return Err("it has a header but no hunk".into());
            }
            old.contents
        }
        Body::Text(hunks) => place::apply_hunks(&old.contents, hunks, repairs)?,
        // Binary hunks have no context, so the blob's id is all that ties them to the file.
        _ if !is_new
            && header.old_id.as_ref().is_some_and(|id| {
                !crate::foundation::digest::git_blob(&old.contents).starts_with(id)
            }) =>
        {
            return Err("its binary hunk was made for another version of the file".into());
        }
        Body::Binary(binary) => binary.apply(&old.contents)?,
        Body::Stub => Vec::new(),
    };
    let mode = header.new_mode.unwrap_or(old.mode);
    match is_deleted {
        true if contents.is_empty() => Ok(None),
        true => Err("the patch deletes it, but not all of its lines".into()),
        false
            if mode == MODE_SYMLINK
                && (!(1..4096).contains(&contents.len()) || contents.contains(&0)) =>
        {
            Err("no symbolic link can have this target".into())
        }
        false => Ok(Some(File { mode, contents })),
    }
}
