//! Finds out whether this host can run evaluations, and says what to do where it cannot.

mod apptainer;
mod docker;
mod host;
mod models;

use serde::Serialize;

use crate::foundation::error::Error;
use crate::foundation::home::Home;
use crate::host::executor::ExecutorChoice;
use crate::host::slot::Gpus;
use crate::input::task::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    Ok,
    /// Some tasks cannot run.
    Warning,
    /// Nothing can run, or the task that was asked about cannot.
    Missing,
}

/// The result of one check.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub status: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

/// How much it matters if the host lacks something that only some tasks need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Importance {
    /// No task was asked about.
    Advisable,
    Required,
    Unneeded,
}

/// Checks the host in general, or with a task, for just what that task needs.
pub async fn examine(home: &Home, executor: ExecutorChoice, task: Option<&Task>) -> Vec<Finding> {
    let ample_disk = Importance::for_task(task, |task| task.profile.is_some());
    let gpu_runtime = Importance::for_task(task, |task| task.gpus > 0);

    let mut findings = vec![
        host::database(home).await,
        host::runner(home),
        host::disk_space("disk", home.path(), ample_disk),
        host::gpus(&Gpus::detect(), task.map(|task| task.gpus)),
    ];
    if task.is_none() {
        findings.push(host::python());
    }
    match executor {
        ExecutorChoice::Docker => findings.extend(docker::examine(ample_disk, gpu_runtime).await),
        ExecutorChoice::Apptainer => {
            findings.extend(apptainer::examine().await);
            findings.push(host::open_files());
        }
        ExecutorChoice::Process => findings.extend([host::open_files(), host::landlock(home)]),
    }
    if let Some(task) = task {
        findings.extend(models::examine(home, task).await);
        findings.extend(known_obstacle(task));
        if executor == ExecutorChoice::Process && task.engine().is_some() {
            findings.extend(host::compilers());
        }
    }
    findings
}

/// What the audit of a built-in task found to stand in the way of running it.
fn known_obstacle(task: &Task) -> Option<Finding> {
    let obstacle = task.audit.as_ref()?.obstacle.as_ref()?;
    let remedy = "choose another task or --workload; `evalk tasks list` names every obstacle";
    if task.declared_obstacle().is_some() {
        Some(Finding::missing("task", obstacle, remedy))
    } else {
        Some(Finding::warning("task", obstacle, remedy))
    }
}

impl Importance {
    fn for_task(task: Option<&Task>, needs_it: fn(&Task) -> bool) -> Self {
        match task {
            None => Self::Advisable,
            Some(task) if needs_it(task) => Self::Required,
            Some(_) => Self::Unneeded,
        }
    }

    /// The finding for a host that lacks the thing.
    fn if_lacking(self, check: &'static str, detail: impl Into<String>, remedy: &str) -> Finding {
        match self {
            Self::Advisable => Finding::warning(check, detail, remedy),
            Self::Required => Finding::missing(check, detail, remedy),
            Self::Unneeded => Finding::ok(check, detail),
        }
    }
}

impl Finding {
    fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self {
            check,
            status: Health::Ok,
            detail: detail.into(),
            remedy: None,
        }
    }

    fn warning(check: &'static str, detail: impl Into<String>, remedy: &str) -> Self {
        Self {
            check,
            status: Health::Warning,
            detail: detail.into(),
            remedy: Some(remedy.into()),
        }
    }

    fn missing(check: &'static str, detail: impl Into<String>, remedy: &str) -> Self {
        Self {
            check,
            status: Health::Missing,
            detail: detail.into(),
            remedy: Some(remedy.into()),
        }
    }

    fn from_error(check: &'static str, error: &Error) -> Self {
        Self::missing(check, error.to_string(), error.hint())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::task::catalogue;

    #[test]
    fn a_known_obstacle_comes_with_something_to_do() {
        let finding = catalogue::all().find_map(known_obstacle).unwrap();
        assert!(finding.remedy.unwrap().starts_with("choose another task"));
    }
}
