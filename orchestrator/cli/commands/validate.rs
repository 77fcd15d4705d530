//! `evalk validate` measures a task's two commits with no samples.

use std::collections::BTreeSet;
use std::slice;

use serde_json::json;

use crate::analysis::verdict::{Judge, Rule, Sitting, Validation};
use crate::cli::options::{MeasuringOptions, TaskOptions};
use crate::cli::{measure, output};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::outcome::{Caveat, Failure};
use crate::input::task::Task;
use crate::results::report::describe;
use crate::run::evaluate;
use crate::run::sweep::TaskRequest;
use crate::storage::Store;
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
        let sitting = &conclusion.sitting;
        let stored = stored_caveats(&sitting.task, home).await?;
        self.print(sitting, options.settings.rule, stored)?;

        if let Some(failure) = conclusion.parent_failure {
            return Err(unvalidated(failure.within("the parent fails")));
        }
        if let Some(failure) = conclusion.human_failure {
            return Err(unvalidated(failure.within("the human's commit fails")));
        }
        Ok(())
    }

    fn print(&self, sitting: &Sitting, rule: Rule, stored: BTreeSet<Caveat>) -> Result<()> {
        let judge = Judge::new(sitting, rule);
        let caveats = judge.caveats(stored);
        let mut warnings = sitting.task.weaknesses();
        warnings.extend(caveats.iter().filter_map(|caveat| caveat.blind_spot()));

        let mut validation = Validation::new(sitting, &judge);
        if caveats.iter().any(|caveat| caveat.blinds_the_check()) {
            validation
                .human_is_correct
                .take_if(|is_correct| *is_correct);
        }
        let workload = sitting.task.primary().name.as_str();
        if self.measuring.json {
            let mut fields = json!(validation);
            fields["workload"] = workload.into();
            fields["flags"] = json!(caveats);
            fields["warnings"] = warnings.into();
            return output::json(&fields);
        }
        let title = format!("{} ({workload})", validation.task_id);
        output::text(describe::validation_of(&title, &validation, &warnings))
    }
}

/// Those of the task's last sitting, which has just ended.
async fn stored_caveats(task: &Task, home: &Home) -> Result<BTreeSet<Caveat>> {
    let store = Store::open(home).await?;
    let runs = store.latest_runs().await?;
    let last = runs
        .iter()
        .filter(|run| run.task.id == task.id)
        .max_by_key(|run| &run.started_at);
    let caveats = match last {
        Some(run) => store.run_caveats(run.id).await?,
        None => BTreeSet::new(),
    };
    store.close().await;
    Ok(caveats)
}

fn unvalidated(failure: Failure) -> Error {
    Error::Unvalidated(failure.error).with_hint(failure.cause.hint())
}
