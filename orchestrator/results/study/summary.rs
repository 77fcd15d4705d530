//! Summarises each cell by the median and range of its rounds' figures.
//!
//! The requests of several rounds are never pooled, since that would hide how much rounds differ.

use std::collections::{BTreeMap, HashMap};

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::{Cell, Round, Study};
use crate::analysis::verdict::median;

/// If fewer requests than this completed in a round, its 99th percentile rests on one or two.
pub const SMALL_TAIL: u32 = 200;

/// The rounds of one cell, taken together.
#[derive(Debug, Serialize)]
pub struct Summary<'s> {
    /// The study's id.
    pub study: &'s str,
    #[serde(flatten)]
    pub cell: &'s Cell,
    pub rounds: usize,
    /// In all its rounds.
    pub requests: u64,
    /// In all its rounds.
    pub failed: u64,
    /// Whether any round completed fewer than [`SMALL_TAIL`] requests.
    pub tail_sample_warning: bool,
    #[serde(flatten, serialize_with = "as_fields")]
    pub figures: BTreeMap<&'s str, Range>,
}

/// One figure, over the rounds that have it.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Study {
    /// A summary of each cell, in the order of their first rounds.
    pub fn summaries(&self) -> Vec<Summary<'_>> {
        let mut cells = Vec::new();
        let mut rounds_by_cell = HashMap::<&Cell, Vec<&Round>>::new();
        for round in &self.rounds {
            let rounds = rounds_by_cell.entry(&round.cell).or_default();
            if rounds.is_empty() {
                cells.push(&round.cell);
            }
            rounds.push(round);
        }

        cells
            .into_iter()
            .map(|cell| Summary::new(&self.id, cell, &rounds_by_cell[cell]))
            .collect()
    }
}

impl<'s> Summary<'s> {
    fn new(study: &'s str, cell: &'s Cell, rounds: &[&'s Round]) -> Self {
        let mut values_by_figure = BTreeMap::<&str, Vec<f64>>::new();
        for round in rounds {
            for (name, value) in &round.figures {
                values_by_figure.entry(name).or_default().push(*value);
            }
        }

        let mut figures = BTreeMap::new();
        for (name, values) in values_by_figure {
            if let Some(range) = Range::of(&values) {
                figures.insert(name, range);
            }
        }

        Self {
            study,
            cell,
            rounds: rounds.len(),
            requests: rounds.iter().map(|round| u64::from(round.requests)).sum(),
            failed: rounds.iter().map(|round| u64::from(round.failed)).sum(),
            tail_sample_warning: rounds.iter().any(|round| round.completed < SMALL_TAIL),
            figures,
        }
    }

    /// The median of a figure such as `output_tok_s`, if any round has it.
    pub fn median(&self, figure: &str) -> Option<f64> {
        self.figures.get(figure).map(|range| range.median)
    }
}

impl Range {
    fn of(values: &[f64]) -> Option<Self> {
        Some(Self {
            median: median(values.iter().copied())?,
            min: values.iter().copied().reduce(f64::min)?,
            max: values.iter().copied().reduce(f64::max)?,
        })
    }
}

/// Writes each figure as three fields, such as `output_tok_s_round_median`.
fn as_fields<S: Serializer>(
    figures: &BTreeMap<&str, Range>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_map(None)?;
    for (name, range) in figures {
        fields.serialize_entry(&format!("{name}_round_median"), &range.median)?;
        fields.serialize_entry(&format!("{name}_round_min"), &range.min)?;
        fields.serialize_entry(&format!("{name}_round_max"), &range.max)?;
    }
    fields.end()
}
