//! `evalk doctor` prints what the host has and what it lacks.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::host::executor::ExecutorChoice;
use crate::input::task::catalogue::{self, WorkloadChoice};
use crate::results::report::table;
use crate::run::doctor::{self, Finding, Health};

/// Check that this host is ready, and say what to do where it is not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk doctor --task vllm_core-0004")]
pub struct Args {
    /// Also check what this task needs: GPUs, disk, a token and its models
    #[arg(long, value_name = "ID|FILE")]
    task: Option<PathBuf>,
    /// Which of its workloads
    #[arg(long, value_enum, default_value_t, requires = "task")]
    workload: WorkloadChoice,
    /// The executor to be ready for
    #[arg(long, value_enum, default_value_t = ExecutorChoice::Docker)]
    executor: ExecutorChoice,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let task = match &self.task {
            Some(name) => Some(catalogue::choose(name, self.workload)?),
            None => None,
        };
        let findings = doctor::examine(home, self.executor, task.as_ref()).await;
        let missing: Vec<_> = findings
            .iter()
            .filter(|finding| finding.status == Health::Missing)
            .map(|finding| finding.check)
            .collect();

        if self.json {
            output::json(&json!({"ready": missing.is_empty(), "checks": findings}))?;
        } else {
            output::text(as_table(&findings))?;
        }
        if !missing.is_empty() {
            return Err(Error::NotReady(missing.join(", ")));
        }
        Ok(())
    }
}

/// A remedy gets a row of its own, below its finding.
fn as_table(findings: &[Finding]) -> String {
    let mut rows = Vec::new();
    for finding in findings {
        rows.push(vec![
            finding.check.into(),
            finding.status.to_string(),
            finding.detail.clone(),
        ]);
        if let Some(remedy) = &finding.remedy {
            rows.push(vec![
                String::new(),
                String::new(),
                format!("remedy: {remedy}"),
            ]);
        }
    }
    table::columns(["check", "status", "detail"], rows)
}
