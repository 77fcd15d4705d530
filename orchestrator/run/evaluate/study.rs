//! Measures a study's arms side by side. There is no verdict to wait for, so each gets a set number of launches.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::PreparedSitting;
use crate::analysis::schedule::launch_with_retries;
use crate::foundation::error::Result;
use crate::foundation::outcome::Failure;
use crate::foundation::phase::Phase;
use crate::host::executor::Executor;
use crate::host::slot::Slot;

/// Each arm comes with whether it runs its own client. Returns the last failure of each.
pub async fn measure_side_by_side<E: Executor>(
    mut arms: Vec<(PreparedSitting<'_, E>, bool)>,
    slot: &Slot,
    launches: u32,
) -> Result<Vec<Option<Failure>>> {
    let (client, mut shuffler) = (
        arms[0].0.backend.parent(),
        StdRng::seed_from_u64(arms[0].0.seed.into()),
    );
    for (PreparedSitting { backend, .. }, is_own_client) in &mut arms {
        let gpus = slot.gpus[..backend.recorder.evaluation.plan.task.gpus].into();
        (backend.slot, backend.client) = (
            Slot {
                gpus,
                ..slot.clone()
            },
            client.clone().filter(|_| !*is_own_client),
        );
    }
    let (mut order, mut failures): (Vec<_>, _) =
        ((0..arms.len()).collect(), vec![None; arms.len()]);
    for block in 0..=launches {
        for at in &order {
            let backend = &mut arms[*at].0.backend;
            let (tree, phase) = (
                &backend.recorder.evaluation.plan.parent,
                if block == 0 {
                    Phase::Untimed
                } else {
                    Phase::Timed
                },
            );
            if let Err(failure) = launch_with_retries(backend, tree, phase, block).await? {
                failures[*at] = Some(failure);
            }
        }
        // An arm that cannot even warm up is given up.
        order.retain(|at| block > 0 || failures[*at].is_none());
        order.shuffle(&mut shuffler);
    }
    Ok(failures)
}
