//! Finds the references that failed in a run. A reference has no stored status, only its launches.

use super::entry::{Reference, lasting_failure};
use crate::foundation::error::Result;
use crate::foundation::outcome::Status;
use crate::storage::{Store, StoredRun, StoredSample};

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
