use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::text::one_line;
use crate::results::reparse::{self, Reparsed};
use crate::storage::Store;

/// Derive the figures again from every stored log and imported file, as after an upgrade. Nothing is launched
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk reparse")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let done = reparse::all(&Store::open_or_empty(home).await?).await?;
        let Reparsed {
            rounds,
            changed_rounds,
            imports,
            changed_rows,
            to_remeasure,
        } = &done;
        for task in to_remeasure {
            output::note(format_args!(
                "warning: {}: a round would now end differently; run it again with --remeasure",
                one_line(task, 80)
            ));
        }
        if self.json {
            return output::json(&done);
        }
        output::text(format_args!(
            "Read {rounds} round(s) and {imports} imported file(s) again: {changed_rounds} round(s) and {changed_rows} row(s) changed.\n"
        ))
    }
}
