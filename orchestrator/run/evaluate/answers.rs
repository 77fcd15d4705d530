//! For a task with scripts: makes each block's inputs, and finds the arms that answered wrongly.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::backend::{Block, RealBackend};
use crate::analysis::schedule::Stop;
use crate::foundation::outcome::{Cause, Caveat, Failure};
use crate::foundation::retry;
use crate::foundation::text::one_line;
use crate::host::executor::Executor;
use crate::run::launch::{Answers, Comparer, Launched, Products};
use crate::storage::observation::Launch;
use crate::trees::git::TreeId;

/// A difference is cut to the length of any other error.
const DIFFERENCE_WIDTH: usize = 400;

/// The first difference of each arm that answered wrongly.
type Differences = BTreeMap<TreeId, String>;

impl<E: Executor> RealBackend<'_, E> {
    /// Begins a new block, with fresh inputs.
    pub async fn make_inputs(&mut self) -> Result<(), Stop> {
        self.block = Block::default();
        // A parent without an image is about to fail its own launch, which will say why.
        let Some(parent) = self.parent() else {
            return Ok(());
        };
        let launcher = self.launcher();
        let made = self
            .outside_the_arms(|| launcher.make_inputs(&parent))
            .await;
        self.block.inputs = made.map_err(blame_script)?.inputs;
        Ok(())
    }

    /// Finds out whether each arm's answers in this block are right, and stores that.
    pub async fn judge_answers(&self, arms: &[TreeId], block: u32) -> Result<Differences, Stop> {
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
            let launch = self.last_launch[arm];
            self.evaluation
                .store
                .set_comparison(launch, difference)
                .await?;
        }
        Ok(differences)
    }

    /// A script that refuses the parent's own answers can judge nobody's.
    async fn test_script(&self) -> Result<(), Stop> {
        let parent = &self.evaluation.plan.parent;
        let differences = self.compare(&[parent]).await.map_err(blame_script)?;
        let Some(difference) = differences.get(parent) else {
            return Ok(());
        };
        let problem = format!("the task's script refuses the parent's own answer: {difference}");
        Err(Stop::Failed(Failure::new(Cause::CheckFailed, problem)))
    }

    fn warn_if_answers_never_vary(&self) -> Result<(), Failure> {
        if self.comparer().parents.never_vary()? {
            self.recorder.add_caveat(Caveat::ConstantAnswers);
            self.warn("the parent gives one answer to every seed, so a patch that only keeps it would pass");
        }
        Ok(())
    }

    /// Judges all the arms in one sandbox. If the script fails there, some arm's answer may have
    /// crashed it. Each arm is then judged in a sandbox of its own, to find out which.
    async fn differences(&self, arms: &[&TreeId]) -> Result<Differences, Stop> {
        match arms {
            [] => return Ok(Differences::new()),
            [arm] => return self.difference_of_one(arm).await,
            _ => {}
        }
        match self.compare(arms).await {
            Err(Stop::Failed(failure)) if !failure.cause.is_host_fault() => {}
            compared => return compared,
        }
        let mut differences = Differences::new();
        for arm in arms {
            differences.extend(self.difference_of_one(arm).await?);
        }
        Ok(differences)
    }

    async fn difference_of_one(&self, arm: &TreeId) -> Result<Differences, Stop> {
        match self.compare(&[arm]).await {
            Err(Stop::Failed(failure)) if !failure.cause.is_host_fault() => {
                // If the script copes with the parent's answers, it was this arm's that crashed it.
                self.test_script().await?;
                Ok(Differences::from([(arm.clone(), failure.error)]))
            }
            compared => compared,
        }
    }

    async fn compare(&self, arms: &[&TreeId]) -> Result<Differences, Stop> {
        let parent = self.parent().expect("it has been launched in this block");
        let answers: Vec<&Answers> = arms.iter().map(|arm| &self.block.answers[*arm]).collect();
        let launcher = self.launcher();
        let comparison =
            self.outside_the_arms(|| launcher.compare(&parent, self.comparer(), &answers));
        let products = Box::pin(comparison).await?;

        let mut differences = Differences::new();
        for (position, difference) in products.differences {
            let arm = arms[position].clone();
            differences.insert(arm, one_line(&difference, DIFFERENCE_WIDTH));
        }
        Ok(differences)
    }

    fn comparer(&self) -> Comparer<'_> {
        Comparer {
            inputs: &self.block.inputs,
            parents: &self.block.answers[&self.evaluation.plan.parent],
        }
    }

    /// Makes a launch that belongs to no arm, and again while it fails for a cause that may pass.
    ///
    /// Only the tries that fail are stored, for their logs, as launches of the parent.
    async fn outside_the_arms<F>(&self, launch: impl Fn() -> F) -> Result<Products, Stop>
    where
        F: Future<Output = Launched>,
    {
        let failed_tries = RefCell::new(Vec::new());
        let result = retry::with_retries(
            || products_of(launch(), &failed_tries),
            retry::warn(self.evaluation.listener),
        )
        .await;

        let store = self.evaluation.store;
        let parent = &self.evaluation.plan.parent;
        for failed in failed_tries.take() {
            let image = &self.built[parent].image;
            store
                .add_launch(self.recorder.run, parent, image, &failed)
                .await?;
        }
        Ok(result?)
    }
}

/// Waits for a launch. If it fails, its record is added to `failed_tries`.
async fn products_of(
    launching: impl Future<Output = Launched>,
    failed_tries: &RefCell<Vec<Launch>>,
) -> Result<Products, Failure> {
    let Launched { launch, products } = launching.await;
    let Some(failure) = launch.failure.clone() else {
        return Ok(products);
    };
    failed_tries.borrow_mut().push(launch);
    Err(failure)
}

/// Words a failure in which no patch had a part.
fn blame_script(stop: Stop) -> Stop {
    match stop {
        Stop::Failed(failure) if !failure.cause.is_host_fault() => {
            Stop::Failed(failure.within("the task's script fails"))
        }
        other => other,
    }
}
