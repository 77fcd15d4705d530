use evalk::error::Result;
use evalk::home::Home;
use evalk::report::{self, Report, table};
use evalk::store::Store;
use evalk::verdict::Rule;

use super::output;
use super::results::Filter;

/// Print pass@k for each agent, and a line for each task
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalk report\n  evalk report --task demo --samples\n  evalk report --human-share 0.8 --json"
)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    /// Also print each task's table of samples
    #[arg(long, conflicts_with = "json")]
    samples: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    rule: Rule,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let store = Store::open_or_empty(home).await?;
        let mut samples = self.filter.samples(&store).await?;
        report::leave_out_demo(&mut samples);
        let rows = report::rows(&store, &samples, self.rule).await?;
        let report = Report::new(&rows, self.rule);
        if self.json {
            return output::json(&report);
        }
        let tasks = rows.chunk_by(|a, b| a.task_id == b.task_id).filter(|_| self.samples);
        let tasks =
            tasks.map(|rows| format!("{}\n{}", evalk::text::one_line(&rows[0].task_id, 200), table::samples(rows)));
        output::text(table::paragraphs([table::report(&report)].into_iter().chain(tasks)))
    }
}
