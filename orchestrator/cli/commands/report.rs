use std::path::{Path, PathBuf};

use crate::cli::options::scoring::Scoring;
use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::results::mask::Mask;
use crate::results::report::{Report, Row, Style, html, table};
use crate::results::study::{Goals, Studies};
use crate::storage::Store;

/// Print pass@k for each agent and a line for each task, or write it all as one HTML page
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalk report --k 1,2,4,8\n  evalk report --task demo --samples
  evalk report --html report.html\n  evalk report --human-share 0.8 --json"
)]
pub struct Args {
    /// The values of k [default: powers of two, and the largest]
    #[arg(long, value_name = "K,K", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    k: Vec<u32>,
    /// Also print each task's table of samples
    #[arg(long, conflicts_with = "json")]
    samples: bool,
    /// Write a self-contained page, with every sample's diff, launches and log
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    scoring: Scoring,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let store = Store::open_or_empty(home).await?;
        let rows = self.scoring.rows(&store).await?;
        let mut report = Report::new(
            &rows,
            self.scoring.rule,
            &self.k.iter().map(|k| *k as usize).collect::<Vec<_>>(),
        );
        report.unfinished = store.unfinished().await?;
        report.unfinished.retain(|task| {
            self.scoring.filter.is_empty()
                || report
                    .tasks
                    .iter()
                    .any(|shown| shown.task_id == task.task_id)
        });
        if let Some(path) = &self.html {
            let studies = if self.scoring.filter.is_empty() {
                Studies::load(&store, &Goals::default()).await?
            } else {
                Studies::default()
            };
            write_page(path, &report, &rows, &studies, &store, home).await?;
        }
        let style = if self.markdown {
            Style::Markdown
        } else {
            Style::Plain
        };
        if self.scoring.json {
            output::json(&report)
        } else if self.html.is_none() || self.markdown || self.samples {
            let tasks = rows
                .chunk_by(|a, b| a.task_id == b.task_id && a.is_focused() == b.is_focused())
                .filter(|_| self.samples);
            let tasks = tasks
                .map(|rows| style.heading(&rows[0].task_label()) + &table::samples(rows, style));
            output::text(table::paragraphs(
                [table::report(&report, style)].into_iter().chain(tasks),
            ))
        } else {
            Ok(())
        }
    }
}

pub async fn write_page(
    path: &Path,
    report: &Report,
    rows: &[Row],
    studies: &Studies,
    store: &Store,
    home: &Home,
) -> Result<()> {
    let page = html::page(report, rows, studies, store, &Mask::new(home, store).await?).await?;
    output::file(Some(path), home, |out| out.write_all(page.as_bytes()))?;
    output::note(format_args!("wrote {}", path.display()));
    Ok(())
}
