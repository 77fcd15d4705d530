//! Gives the arms of a block their inputs, and finds out which of them answered wrongly and whose fault that is.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::backend::RealBackend;
use crate::foundation::error::Result;
use crate::foundation::event::Event;
use crate::foundation::outcome::{Cause, Caveat, Failure};
use crate::foundation::retry;
use crate::foundation::text::one_line;
use crate::host::executor::Executor;
use crate::run::launch::{Answers, Comparer, Inputs, Launched, Products};
use crate::storage::observation::Launch;
use crate::trees::git::TreeId;

/// As long as any other error.
const DIFFERENCE_WIDTH: usize = 400;

/// The block that is being launched. It is empty if the task has no script.
#[derive(Default)]
pub struct Block {
    pub inputs: Inputs,
    pub answers: BTreeMap<TreeId, Answers>,
    /// The launches that were made together, and that the scheduler has not yet asked for.
    pub launched: BTreeMap<TreeId, Launch>,
}

/// Why a block cannot be judged.
pub enum Stop {
    /// The script or the host has failed.
    Failed(Failure),
    /// Results can no longer be kept.
    Fatal(crate::foundation::error::Error),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Stop {
    /// In the form that the scheduler takes.
    pub fn split<T>(result: Result<T, Self>) -> Result<Result<T, Failure>> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Failed(failure)) => Ok(Err(failure)),
            Err(Self::Fatal(error)) => Err(error),
        }
    }
}

impl<E: Executor> RealBackend<'_, E> {
    pub(super) async fn make_inputs(&mut self) -> Result<(), Stop> {
        self.block = Block::default();
        // A parent without an image fails its own launch, which says why.
        if let Some(parent) = self.parent() {
            let made = self
                .outside(async || self.launcher().make_inputs(&parent).await)
                .await;
            self.block.inputs = made.map_err(blame_script)?.inputs;
        }
        Ok(())
    }

    /// Stores for each arm whether its answers in this block are right. Returns the first difference of each wrong one.
    pub(super) async fn judge_answers(
        &self,
        arms: &[TreeId],
        block: u32,
    ) -> Result<BTreeMap<TreeId, String>, Stop> {
        if block == 0 {
            self.test_script().await?;
            self.warn_if_answers_never_vary()?;
        }
        let mut doubtful = Vec::new();
        for arm in arms {
            if !self.comparer().are_the_parents(&self.block.answers[arm])? {
                doubtful.push(arm);
            }
        }
        let differences = self.differences(&doubtful).await?;
        for arm in arms {
            let difference = differences.get(arm).map(String::as_str);
            self.recorder
                .evaluation
                .store
                .set_comparison(self.last_launch[arm], difference)
                .await
                .map_err(Stop::Fatal)?;
        }
        Ok(differences)
    }

    /// A script that refuses the parent's own answers can judge nobody's.
    async fn test_script(&self) -> Result<(), Stop> {
        match self
            .compare(&[&self.recorder.evaluation.plan.parent])
            .await
            .map_err(blame_script)?
            .pop_first()
        {
            Some((_, problem)) => {
                let problem =
                    format!("the task's script refuses the parent's own answer: {problem}");
                Err(Failure::new(Cause::CheckFailed, problem).into())
            }
            None => Ok(()),
        }
    }

    fn warn_if_answers_never_vary(&self) -> Result<(), Failure> {
        if self.comparer().parents.never_vary()? {
            self.recorder
                .caveats
                .borrow_mut()
                .insert(Caveat::ConstantAnswers);
            let warning = "the parent gives one answer to every seed, so a patch that only keeps it would pass";
            self.recorder
                .evaluation
                .listener
                .on(Event::Warning(warning));
        }
        Ok(())
    }

    /// All the arms are judged in one sandbox. If that fails, each is judged in its own, to see whose answer it was.
    async fn differences(&self, arms: &[&TreeId]) -> Result<BTreeMap<TreeId, String>, Stop> {
        if arms.is_empty() {
            return Ok(BTreeMap::new());
        }
        let failure = match self.compare(arms).await {
            Err(Stop::Failed(failure)) if !failure.cause.is_host_fault() => failure,
            compared => return compared,
        };
        if let [arm] = arms {
            // The script copes with the parent's answers, so it is this answer that it cannot take.
            self.test_script().await?;
            return Ok(BTreeMap::from([((*arm).clone(), failure.error)]));
        }
        let mut differences = BTreeMap::new();
        for arm in arms {
            differences.extend(Box::pin(self.differences(&[arm])).await?);
        }
        Ok(differences)
    }

    async fn compare(&self, arms: &[&TreeId]) -> Result<BTreeMap<TreeId, String>, Stop> {
        let parent = self.parent().expect("it has been launched in this block");
        let answers: Vec<_> = arms.iter().map(|arm| &self.block.answers[*arm]).collect();
        let found = self
            .outside(async || {
                self.launcher()
                    .compare(&parent, self.comparer(), &answers)
                    .await
            })
            .await?;
        let mut differences = BTreeMap::new();
        for (position, text) in found.differences {
            differences.insert(arms[position].clone(), one_line(&text, DIFFERENCE_WIDTH));
        }
        Ok(differences)
    }

    fn comparer(&self) -> Comparer<'_> {
        Comparer {
            inputs: &self.block.inputs,
            parents: &self.block.answers[&self.recorder.evaluation.plan.parent],
        }
    }

    /// Waits out a passing fault of the host. Only a sandbox that fails is stored, for its log, as a launch of the parent.
    async fn outside(&self, work: impl AsyncFn() -> Launched) -> Result<Products, Stop> {
        let evaluation = self.recorder.evaluation;
        let parent = self.parent().expect("the sandbox is made from its image");
        let failed = RefCell::new(Vec::new());
        let attempt = || async {
            let Launched { launch, products } = work().await;
            let Some(failure) = launch.failure.clone() else {
                return Ok(products);
            };
            failed.borrow_mut().push(launch);
            Err(failure)
        };
        let result = retry::with_retries(attempt, retry::warn(evaluation.listener)).await;
        for launch in failed.take() {
            let stored = evaluation.store.add_launch(
                self.recorder.run,
                &evaluation.plan.parent,
                &parent.image,
                &launch,
            );
            stored.await.map_err(Stop::Fatal)?;
        }
        Ok(result?)
    }
}

/// No patch had a part in this failure.
fn blame_script(stop: Stop) -> Stop {
    match stop {
        Stop::Failed(failure) if !failure.cause.is_host_fault() => {
            failure.within("the task's script fails").into()
        }
        other => other,
    }
}
