//! The released `report` module.

use super::row;
pub use super::row::Row;
pub use super::summary::{AgentSummary, Report, TaskSummary};
use crate::analysis::verdict::Rule;
use crate::foundation::error::Result;
use crate::input::samples::AgentFilter;
use crate::results::report as working;
pub use crate::results::report::{Comparison, Demo, Filter, Style, describe, study};
use crate::storage::{Store, StoredSample};

pub async fn rows(store: &Store, samples: Vec<StoredSample>, rule: Rule) -> Result<Vec<Row>> {
    Ok(row::from_working(
        &working::rows(store, samples, rule).await?,
    ))
}

impl Filter {
    /// Leaves out the results of script workloads. A released row cannot say that it is one, so a report would pool it
    /// with the others.
    pub async fn rows(&self, store: &Store, rule: Rule, demo: Demo) -> Result<Vec<Row>> {
        let mut rows = self.matching_rows(store, rule, demo).await?;
        rows.retain(|row| !row.is_focused());
        Ok(row::from_working(&rows))
    }
}

impl Comparison {
    pub fn new(rows: &[Row], names: [&AgentFilter; 2], k: usize) -> Result<Self> {
        Self::between(&row::to_working(rows), names, k)
    }
}

pub mod contradiction {
    use super::{Row, working};

    pub fn find(row: &Row) -> Option<String> {
        working::contradiction::find(&row.to_working())
    }
}

pub mod html {
    use super::{Report, Result, Row, Store, row, working};
    use crate::results::mask::Mask;
    use crate::results::study::Studies;

    pub async fn page(
        report: &Report,
        rows: &[Row],
        studies: &Studies,
        store: &Store,
        mask: &Mask,
    ) -> Result<String> {
        working::html::page(
            &report.to_working(),
            &row::to_working(rows),
            studies,
            store,
            mask,
        )
        .await
    }
}

pub mod table {
    use super::{Report, Row, Style, row, working};
    pub use crate::results::report::table::{
        columns, figure, or_nothing, paragraphs, percent, speedup, unfinished,
    };

    pub fn samples(rows: &[Row], style: Style) -> String {
        working::table::samples(&row::to_working(rows), style)
    }

    pub fn report(report: &Report, style: Style) -> String {
        working::table::report(&report.to_working(), style)
    }

    pub fn leaderboard(report: &Report, style: Style) -> String {
        working::table::leaderboard(&report.to_working(), style)
    }
}
