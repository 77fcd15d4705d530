use evalk::error::{Error, Result};
use evalk::evaluate::Plan;
use evalk::git::Network;
use evalk::home::Home;
use evalk::report::describe;
use evalk::store::Store;
use evalk::verdict::{Judge, Validation};

use super::measure::{Job, Options};
use super::output;
use super::task_choice::TaskChoice;

/// Measure the parent and the human's commit alone, and say whether the task can judge anything
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk validate --task vllm-6dd94dbe")]
pub struct Args {
    #[command(flatten)]
    choice: TaskChoice,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let (task, executor) = (self.choice.load()?, self.choice.executor);
        self.options.check_host(&task, executor).await?;
        let plan = Plan::new(task, home, Network::Allowed)?;
        let store = Store::open(home).await?;
        let job = Job { plan: &plan, home, options: &self.options, executor, remeasure: true, is_demo: false };
        let conclusion = job.measure(&store).await;
        store.close().await;
        let conclusion = conclusion?.expect("with no samples the references are always launched");

        let found = Validation::new(&conclusion.sitting, &Judge::new(&conclusion.sitting, self.options.rule));
        if self.options.json {
            output::json(&found)?
        } else {
            output::text(describe::validation(&found))?
        }
        match (conclusion.parent_failure, conclusion.human_failure) {
            (Some(failure), _) => Err(Error::Unvalidated(failure.within("the parent fails").error)),
            (None, Some(failure)) => Err(Error::Unvalidated(failure.within("the human's commit fails").error)),
            (None, None) => Ok(()),
        }
    }
}
