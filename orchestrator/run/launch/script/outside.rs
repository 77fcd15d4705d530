//! The parts of a script that run outside the arms: making a block's inputs, and judging the answers to them.

use std::time::Duration;

use super::{Answers, Inputs, Sequence, Spool, iteration_name, start_host};
use crate::analysis::parse::WARM_UPS;
use crate::foundation::outcome::Failure;
use crate::foundation::phase::Phase;
use crate::host::executor::{Executor, SandboxRequest};
use crate::run::launch::session::Session;
use crate::run::launch::{Launcher, Runnable, caches};
use crate::storage::observation::{Launch, Role};

impl<E: Executor> Launcher<'_, E> {
    pub async fn make_inputs(&self, parent: &Runnable) -> (Launch, Option<Inputs>) {
        self.outside(parent, async |session| {
            caches::prepare(&mut session.arm, self.task, 0, None).await?;
            let mut inputs = Inputs::new();
            for (index, workload) in self.task.workloads.iter().enumerate() {
                if workload.is_script() {
                    let count = WARM_UPS + workload.iterations() as usize;
                    inputs.insert(index, self.make_sequence(session, index, count).await?);
                }
            }
            Ok(inputs)
        })
        .await
    }

    async fn make_sequence(
        &self,
        session: &mut Session<'_>,
        workload: usize,
        count: usize,
    ) -> Result<Sequence, Failure> {
        // Each is drawn by itself from a cryptographic generator, so that none tells anything of another. With 32 bits
        // they suit every library's generator.
        let seeds: Vec<u32> = (0..count).map(|_| rand::random()).collect();
        let mut messages = Spool::new_in(self.scratch)?;
        start_host(session, workload, Role::Check).await?;
        for seed in &seeds {
            let in_inputs = |failure: Failure| failure.within(&format!("inputs({seed})"));
            let reply = session
                .ask("inputs", seed.to_string().as_bytes())
                .await
                .map_err(in_inputs)?;
            messages.push(&reply.bytes).map_err(in_inputs)?;
        }
        session.hang_up().await?;
        Ok(Sequence { seeds, messages })
    }

    /// Has the script judge these answers. The result holds what is wrong with the first wrong one of each arm.
    pub async fn compare(
        &self,
        parent: &Runnable,
        comparer: Comparer<'_>,
        arms: &[&Answers],
    ) -> (Launch, Option<Vec<Option<String>>>) {
        self.outside(parent, async |session| {
            caches::prepare(&mut session.arm, self.task, 0, parent.caches.get()).await?;
            let mut differences = vec![None; arms.len()];
            for workload in comparer.inputs.keys() {
                start_host(session, *workload, Role::Check).await?;
                for (answers, difference) in arms.iter().zip(&mut differences) {
                    if difference.is_none() {
                        *difference = comparer.first_wrong(session, *workload, answers).await?;
                    }
                }
                session.hang_up().await?;
            }
            Ok(differences)
        })
        .await
    }

    async fn outside<T>(
        &self,
        parent: &Runnable,
        work: impl AsyncFnOnce(&mut Session<'_>) -> Result<T, Failure>,
    ) -> (Launch, Option<T>) {
        let limit = Duration::from_secs(self.task.timeout_s.into());
        let request = SandboxRequest {
            image: &parent.image,
            limit,
            slot: self.slot,
            models: self.models,
            beside: None,
        };
        self.in_sandbox(request, Phase::Control, 0, work).await
    }
}

/// What the answers of one block are held against.
#[derive(Clone, Copy)]
pub struct Comparer<'a> {
    pub inputs: &'a Inputs,
    pub parents: &'a Answers,
}

impl Comparer<'_> {
    /// Answers that are the parent's, byte for byte, are right. Finding that takes no sandbox.
    pub fn are_the_parents(&self, answers: &Answers) -> Result<bool, Failure> {
        for (workload, parents) in &self.parents.0 {
            for index in 0..parents.len() {
                if answers.0[workload].get(index)? != parents.get(index)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    async fn first_wrong(
        &self,
        session: &mut Session<'_>,
        workload: usize,
        answers: &Answers,
    ) -> Result<Option<String>, Failure> {
        let sequence = &self.inputs[&workload];
        let is_self_test = std::ptr::eq(answers, self.parents);
        for (index, seed) in sequence.seeds.iter().enumerate() {
            let expected = self.parents.0[&workload].get(index)?;
            let actual = answers.0[&workload].get(index)?;
            if actual == expected && !is_self_test {
                continue;
            }
            let place = format!("{}, seed {seed}", iteration_name(index));
            session
                .ask("hold_inputs", &sequence.messages.get(index)?)
                .await?;
            session.ask("hold_answer", &expected).await?;
            let judged = session.ask("judge", &actual).await;
            let problem = judged
                .map_err(|failure| failure.within(&format!("judging the answer of {place}")))?
                .bytes;
            if !problem.is_empty() {
                return Ok(Some(format!(
                    "{} ({place})",
                    String::from_utf8_lossy(&problem)
                )));
            }
        }
        Ok(None)
    }
}
