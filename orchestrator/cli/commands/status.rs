use serde_json::json;

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::results::report::{describe, table};
use crate::run::slurm::Cluster;
use crate::run::sweep;
use crate::storage::Store;

/// Show what is running in this home, here and on Slurm, and what is unfinished. Takes in the results of ended jobs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  evalk status --json\n  watch evalk status")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let (running, cluster) = (sweep::running(home), Cluster::new(home));
        let jobs = cluster.jobs()?;
        cluster.merge_ended(&jobs).await?;
        let unfinished = Store::open_or_empty(home).await?.unfinished().await?;
        if self.json {
            return output::json(
                &json!({"running": running, "slurm_jobs": jobs, "unfinished": unfinished}),
            );
        }
        let mut parts: Vec<_> = running.iter().map(describe::sweep).collect();
        if !jobs.is_empty() {
            let jobs = jobs.into_iter().map(|job| {
                vec![
                    job.task_id,
                    job.queued.job_id,
                    job.queued.state,
                    job.queued.place,
                ]
            });
            parts.push(table::columns(
                ["task", "Slurm job", "state", "node or reason"],
                jobs,
            ));
        }
        if parts.is_empty() {
            parts.push("Nothing is running.\n".into());
            parts.extend(table::unfinished(&unfinished).map(|warning| warning + "\n"));
        }
        output::text(table::paragraphs(parts))
    }
}
