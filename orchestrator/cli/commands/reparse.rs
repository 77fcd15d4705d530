//! `evalk reparse` runs today's parser over everything that is stored.

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::results::reparse;
use crate::storage::Store;

/// Derive the figures again from every stored log and imported file, as after an upgrade. Nothing
/// is launched
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk reparse")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let store = Store::open_or_empty(home).await?;
        let reparsed = reparse::all(&store).await?;
        for task in &reparsed.to_remeasure {
            output::warn(format_args!(
                "{}: a round would now end differently; run it again with --remeasure",
                one_line(task, 80)
            ));
        }

        if self.json {
            return output::json(&reparsed);
        }
        output::text(format_args!(
            "Read {} round(s) and {} imported file(s) again: {} round(s) and {} row(s) changed.\n",
            reparsed.rounds, reparsed.imports, reparsed.changed_rounds, reparsed.changed_rows
        ))
    }
}
