//! Checks the arms' answers against the parent's, by calling a script's `same` or `verify`.

use std::collections::BTreeMap;

use super::spool::Spool;
use super::{Inputs, iteration_name, start_host, within};
use crate::foundation::outcome::Failure;
use crate::input::task::Script;
use crate::run::launch::session::Session;
use crate::storage::observation::Role;

/// An arm's answers to a block's inputs, by the position of each script among the task's workloads.
#[derive(Default)]
pub struct Answers(pub(super) BTreeMap<usize, Spool>);

impl Answers {
    /// Whether some script gave the same answer to all its inputs. A patch could then keep that
    /// answer and do no work.
    pub fn never_vary(&self) -> Result<bool, Failure> {
        for answers in self.0.values() {
            if answers.are_all_equal()? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// What the answers of one block are checked against.
#[derive(Clone, Copy)]
pub struct Comparer<'a> {
    pub inputs: &'a Inputs,
    pub parents: &'a Answers,
}

impl Comparer<'_> {
    /// Answers that equal the parent's byte for byte are right. It takes no sandbox to see that.
    pub fn are_the_parents(&self, answers: &Answers) -> Result<bool, Failure> {
        for (position, parents) in &self.parents.0 {
            let ours = &answers.0[position];
            for index in 0..parents.len() {
                if ours.get(index)? != parents.get(index)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Leaves the first difference of each wrong arm in the session's products.
    pub(in crate::run::launch) async fn compare(
        &self,
        session: &mut Session<'_>,
        script: Script<'_>,
        arms: &[&Answers],
    ) -> Result<(), Failure> {
        start_host(session, script, Role::Check).await?;
        for (arm, answers) in arms.iter().enumerate() {
            let is_known_to_be_wrong = session.products.differences.contains_key(&arm);
            if !is_known_to_be_wrong
                && let Some(difference) = self.first_difference(session, script, answers).await?
            {
                session.products.differences.insert(arm, difference);
            }
        }
        session.hang_up().await
    }

    async fn first_difference(
        &self,
        session: &mut Session<'_>,
        script: Script<'_>,
        answers: &Answers,
    ) -> Result<Option<String>, Failure> {
        let inputs = &self.inputs[&script.position];
        // The parent's own answers are given to the script too, to test the script.
        let is_self_test = std::ptr::eq(answers, self.parents);
        for (index, seed) in inputs.seeds.iter().enumerate() {
            let expected = self.parents.0[&script.position].get(index)?;
            let actual = answers.0[&script.position].get(index)?;
            if actual == expected && !is_self_test {
                continue;
            }

            let place = format!("{}, seed {seed}", iteration_name(index));
            session
                .ask("hold_inputs", &inputs.messages.get(index)?)
                .await?;
            session.ask("hold_answer", &expected).await?;
            let judged = session.ask("judge", &actual).await;
            let reply = judged.map_err(within(&format!("judging the answer of {place}")))?;
            if !reply.bytes.is_empty() {
                let problem = String::from_utf8_lossy(&reply.bytes);
                return Ok(Some(format!("{problem} ({place})")));
            }
        }
        Ok(None)
    }
}
