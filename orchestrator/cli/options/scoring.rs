//! The options of the commands that read result rows.

use crate::analysis::verdict::Rule;
use crate::foundation::error::Result;
use crate::results::report::{Demo, Filter, Row};
use crate::storage::Store;

#[derive(clap::Args)]
pub struct Scoring {
    #[command(flatten)]
    pub filter: Filter,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub rule: Rule,
}

impl Scoring {
    pub async fn rows(&self, store: &Store) -> Result<Vec<Row>> {
        self.filter
            .matching_rows(store, self.rule, Demo::LeaveOut)
            .await
    }
}
