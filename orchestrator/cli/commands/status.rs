//! `evalk status` shows the sweeps and Slurm jobs that are running in a home.

use serde_json::json;

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::results::report::{describe, table};
use crate::run::slurm::{Cluster, Job};
use crate::run::sweep;
use crate::storage::Store;

/// Show what is running in this home, here and on Slurm, and what is unfinished. Takes in the
/// results of ended jobs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  evalk status --json
  watch evalk status")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let running = sweep::running(home);
        let cluster = Cluster::new(home);
        let jobs = cluster.jobs()?;
        cluster.merge_ended(&jobs).await?;
        let unfinished = Store::open_or_empty(home).await?.unfinished().await?;

        if self.json {
            return output::json(&json!({
                "running": running,
                "slurm_jobs": jobs,
                "unfinished": unfinished,
            }));
        }
        let mut paragraphs: Vec<_> = running.iter().map(describe::sweep).collect();
        if !jobs.is_empty() {
            paragraphs.push(table_of_jobs(jobs));
        }
        if paragraphs.is_empty() {
            paragraphs.push("Nothing is running.\n".into());
            if let Some(warning) = table::unfinished(&unfinished) {
                paragraphs.push(warning + "\n");
            }
        }
        output::text(table::paragraphs(paragraphs))
    }
}

fn table_of_jobs(jobs: Vec<Job>) -> String {
    let rows = jobs.into_iter().map(|job| {
        vec![
            job.task_id,
            job.queued.job_id,
            job.queued.state,
            job.queued.place,
        ]
    });
    table::columns(["task", "Slurm job", "state", "node or reason"], rows)
}
