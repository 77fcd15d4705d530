//! Makes a block's inputs, by calling a script's `inputs` with secret seeds.

use std::collections::BTreeMap;
use std::path::Path;

use super::spool::Spool;
use super::{start_host, within};
use crate::analysis::parse::WARM_UPS;
use crate::foundation::outcome::Failure;
use crate::input::task::Script;
use crate::run::launch::session::Session;
use crate::storage::observation::Role;

/// What every arm of one block is given, by the position of each script among the task's workloads.
pub type Inputs = BTreeMap<usize, Sequence>;

/// One script's inputs for each iteration, the warm-ups' first.
pub struct Sequence {
    pub(super) seeds: Vec<u32>,
    pub(super) messages: Spool,
}

/// Leaves the inputs in the session's products. They take room in `scratch`.
pub async fn make_inputs(
    session: &mut Session<'_>,
    script: Script<'_>,
    scratch: &Path,
) -> Result<(), Failure> {
    let mut sequence = Sequence {
        seeds: Vec::new(),
        messages: Spool::new_in(scratch)?,
    };
    start_host(session, script, Role::Check).await?;
    for _ in 0..WARM_UPS + script.iterations as usize {
        // Each seed comes from a cryptographic generator, so that none tells anything of another.
        // It has 32 bits because every library's generator accepts that many.
        let seed: u32 = rand::random();
        let call = format!("inputs({seed})");
        let reply = session
            .ask("inputs", seed.to_string().as_bytes())
            .await
            .map_err(within(&call))?;
        sequence
            .messages
            .push(&reply.bytes)
            .map_err(within(&call))?;
        sequence.seeds.push(seed);
    }
    session.hang_up().await?;
    session.products.inputs.insert(script.position, sequence);
    Ok(())
}
