//! Measures a study's arms side by side. There is no verdict to wait for, so each gets a set number of launches.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::Ready;
use crate::analysis::schedule::launch_patiently;
use crate::foundation::error::Result;
use crate::foundation::outcome::Failure;
use crate::foundation::phase::Phase;
use crate::host::executor::Executor;
use crate::host::slot::Slot;

/// Each arm comes with whether it runs its own client. Returns the last failure of each.
pub async fn sit_side_by_side<E: Executor>(
    mut arms: Vec<(Ready<'_, E>, bool)>,
    slot: &Slot,
    launches: u32,
) -> Result<Vec<Option<Failure>>> {
    let (client, mut shuffler) = (arms[0].0.lab.parent(), StdRng::seed_from_u64(arms[0].0.seed.into()));
    for (Ready { lab, .. }, is_own_client) in &mut arms {
        let gpus = slot.gpus[..lab.books.evaluation.plan.task.gpus].into();
        (lab.slot, lab.client) = (Slot { gpus, ..slot.clone() }, client.clone().filter(|_| !*is_own_client));
    }
    let (mut order, mut failures): (Vec<_>, _) = ((0..arms.len()).collect(), vec![None; arms.len()]);
    for block in 0..=launches {
        for at in &order {
            let lab = &mut arms[*at].0.lab;
            let (tree, phase) =
                (&lab.books.evaluation.plan.parent, if block == 0 { Phase::Untimed } else { Phase::Timed });
            if let Err(failure) = launch_patiently(lab, tree, phase, block).await? {
                failures[*at] = Some(failure);
            }
        }
        // An arm that cannot even warm up is given up.
        order.retain(|at| block > 0 || failures[*at].is_none());
        order.shuffle(&mut shuffler);
    }
    Ok(failures)
}
