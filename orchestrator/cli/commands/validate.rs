use crate::analysis::verdict::{Judge, Validation};
use crate::cli::measure::{self, Options};
use crate::cli::options::task::TaskChoice;
use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::results::report::describe;
use crate::run::evaluate;
use crate::run::sweep::TaskRequest;
use crate::trees::git::Network;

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
        let (mut tasks, terms) = (
            [self.choice.load()?],
            self.options.terms(self.choice.executor, true),
        );
        measure::check_host(&tasks, &terms, home).await?;
        self.choice
            .clones
            .supply(&mut tasks[0], home, Network::Allowed)?;
        let order = TaskRequest::samples(
            Vec::new(),
            evaluate::resolve(&tasks[0], home, Network::Allowed)?,
        );
        let done = measure::run_one(&order, &terms, home)?;
        let conclusion = done
            .conclusion
            .expect("with no samples the references are always launched");

        let found = Validation::new(
            &conclusion.sitting,
            &Judge::new(&conclusion.sitting, terms.settings.rule),
        );
        let workload = conclusion.sitting.task.primary().name.as_str();
        if self.options.json {
            let mut fields = serde_json::json!(found);
            fields["workload"] = workload.into();
            output::json(&fields)?
        } else {
            output::text(describe::validation_of(
                &format!("{} ({workload})", found.task_id),
                &found,
            ))?
        }
        match (conclusion.parent_failure, conclusion.human_failure) {
            (Some(failure), _) => Err(Error::Unvalidated(failure.within("the parent fails").error)),
            (None, Some(failure)) => Err(Error::Unvalidated(
                failure.within("the human's commit fails").error,
            )),
            (None, None) => Ok(()),
        }
    }
}
