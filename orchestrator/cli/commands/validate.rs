//! `evalk validate` measures a task's two commits with no samples.

use std::slice;

use serde_json::json;

use crate::analysis::verdict::{Judge, Rule, Sitting, Validation};
use crate::cli::options::{MeasuringOptions, TaskOptions};
use crate::cli::{measure, output};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::results::report::describe;
use crate::run::evaluate;
use crate::run::sweep::TaskRequest;
use crate::trees::git::Network;

/// Measure the parent and the human's commit alone, and say whether the task can judge anything
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk validate --task vllm-6dd94dbe")]
pub struct Args {
    #[command(flatten)]
    task: TaskOptions,
    #[command(flatten)]
    measuring: MeasuringOptions,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let mut task = self.task.load()?;
        let options = self.measuring.measure_afresh(self.task.image.executor);
        measure::check_host(slice::from_ref(&task), &options, home).await?;

        let clones = &self.task.clones;
        clones.copy_commits(&mut task, home, Network::Allowed)?;
        let task = evaluate::resolve(&task, home, Network::Allowed)?;

        let request = TaskRequest::samples(Vec::new(), task);
        let conclusion = measure::run_one(&request, &options, home)?
            .conclusion
            .expect("with no samples the references are always launched");
        self.print(&conclusion.sitting, options.settings.rule)?;

        if let Some(failure) = conclusion.parent_failure {
            return Err(unvalidated(failure.within("the parent fails")));
        }
        if let Some(failure) = conclusion.human_failure {
            return Err(unvalidated(failure.within("the human's commit fails")));
        }
        Ok(())
    }

    fn print(&self, sitting: &Sitting, rule: Rule) -> Result<()> {
        let validation = Validation::new(sitting, &Judge::new(sitting, rule));
        let workload = sitting.task.primary().name.as_str();
        if self.measuring.json {
            let mut fields = json!(validation);
            fields["workload"] = workload.into();
            return output::json(&fields);
        }
        let title = format!("{} ({workload})", validation.task_id);
        output::text(describe::validation_of(&title, &validation))
    }
}

fn unvalidated(failure: Failure) -> Error {
    Error::Unvalidated(failure.error).with_hint(failure.cause.hint())
}
