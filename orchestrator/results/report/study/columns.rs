//! Chooses which of a study's figures its table and its charts show.
//!
//! Different benchmarks report different statistics of a latency, so a quantity may have several
//! candidates. The first that the study has is shown.

use crate::results::study::Summary;

#[derive(Clone, Copy)]
pub struct Column {
    /// The figure's name in [`Summary::figures`].
    pub figure: &'static str,
    pub heading: &'static str,
}

const THROUGHPUT: &[Column] = &[column("output_tok_s", "tok/s")];
const TTFT: &[Column] = &[
    column("ttft_p95_s", "TTFT p95 s"),
    column("ttft_p99_s", "TTFT p99 s"),
    column("ttft_mean_s", "TTFT mean s"),
];
const TPOT: &[Column] = &[column("mean_request_tpot_ms", "TPOT mean ms")];
const END_TO_END: &[Column] = &[
    column("e2e_p95_s", "E2E p95 s"),
    column("e2e_p99_s", "E2E p99 s"),
];
const ENERGY: &[Column] = &[column("tokens_per_joule", "tok/J")];

const fn column(figure: &'static str, heading: &'static str) -> Column {
    Column { figure, heading }
}

pub fn for_table(summaries: &[Summary]) -> Vec<Column> {
    choose(&[THROUGHPUT, TTFT, TPOT, END_TO_END, ENERGY], summaries)
}

/// The latencies that are plotted against throughput.
pub fn for_charts(summaries: &[Summary]) -> Vec<Column> {
    choose(&[TTFT, TPOT], summaries)
}

/// A quantity for which the study has no figure gets no column.
fn choose(quantities: &[&[Column]], summaries: &[Summary]) -> Vec<Column> {
    let mut columns = Vec::new();
    for candidates in quantities {
        if let Some(column) = candidates.iter().find(|column| column.is_in(summaries)) {
            columns.push(*column);
        }
    }
    columns
}

impl Column {
    fn is_in(self, summaries: &[Summary]) -> bool {
        summaries
            .iter()
            .any(|summary| summary.figures.contains_key(self.figure))
    }
}
