//! Finds the references that failed in a run. A reference has no stored status, only its launches.

use super::entry::Reference;
use crate::foundation::error::Result;
use crate::foundation::outcome::Status;
use crate::foundation::phase::Phase;
use crate::storage::{Store, StoredLaunch, StoredRun, StoredSample};

/// The run's failed references, less those whose failure is already shown under one of `samples`.
///
/// A base image's build is stored as a launch of the parent, so its failure is the parent's.
pub async fn references(
    store: &Store,
    run: &StoredRun,
    samples: &[StoredSample],
) -> Result<Vec<Reference>> {
    let mut arms = vec![Reference::Parent];
    // An arm of a study is a task whose two commits are the same.
    if run.human_tree != run.parent_tree {
        arms.push(Reference::Human);
    }

    let wrong_answers = store.differences(run.id).await?;
    let mut failed = Vec::new();
    for arm in arms {
        let tree = arm.tree(run);
        let launches = store.launches(run.id, tree).await?;
        let has_failed = lasting_failure(&launches).is_some() || wrong_answers.contains_key(tree);
        if has_failed && !samples.iter().any(|sample| shows(sample, run, arm)) {
            failed.push(arm);
        }
    }
    Ok(failed)
}

/// Whether a sample's entry has the launches of this reference.
fn shows(sample: &StoredSample, run: &StoredRun, arm: Reference) -> bool {
    if sample.run_id != run.id {
        return false;
    }
    match arm {
        Reference::Parent => sample.status == Status::InfraError,
        Reference::Human => sample.tree.as_ref() == Some(&run.human_tree),
    }
}

/// An arm's last failed launch, unless another try of it succeeded. It need not be the arm's last
/// launch, since a study goes on to the next block.
pub fn lasting_failure(launches: &[StoredLaunch]) -> Option<&StoredLaunch> {
    for (position, launch) in launches.iter().enumerate().rev() {
        let later = &launches[position + 1..];
        let was_overcome = match launch.phase {
            // Only the failed tries of these are stored. The sitting went on if anything follows.
            Phase::Control => !later.is_empty(),
            _ => later
                .iter()
                .any(|other| other.phase == launch.phase && other.block == launch.block),
        };
        if launch.cause.is_some() && !was_overcome {
            return Some(launch);
        }
    }
    None
}
