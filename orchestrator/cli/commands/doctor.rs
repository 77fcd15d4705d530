use std::path::PathBuf;

use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::host::executor::ExecutorKind;
use crate::input::task::catalogue::{self, WorkloadChoice};
use crate::results::report::table;
use crate::run::doctor::{self, Health};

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
    #[arg(long, value_enum, default_value_t = ExecutorKind::Docker)]
    executor: ExecutorKind,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let task = self
            .task
            .map(|name| catalogue::choose(&name, self.workload))
            .transpose()?;
        let findings = doctor::examine(home, self.executor, task.as_ref()).await;
        let missing: Vec<_> = findings
            .iter()
            .filter(|found| found.status == Health::Missing)
            .map(|found| found.check)
            .collect();
        if self.json {
            output::json(&serde_json::json!({"ready": missing.is_empty(), "checks": findings}))?;
        } else {
            let lines = findings.iter().flat_map(|found| {
                let remedy = found
                    .remedy
                    .iter()
                    .map(|remedy| vec![String::new(), String::new(), format!("remedy: {remedy}")]);
                [vec![
                    found.check.into(),
                    found.status.to_string(),
                    found.detail.clone(),
                ]]
                .into_iter()
                .chain(remedy)
            });
            output::text(table::columns(["check", "status", "detail"], lines))?;
        }
        if missing.is_empty() {
            Ok(())
        } else {
            Err(Error::NotReady(missing.join(", ")))
        }
    }
}
