//! Summarises a cell by its rounds' own statistics. Pooling their requests would hide how much the rounds differ.

use std::collections::{BTreeMap, HashMap};

use serde::{Serialize, Serializer};

use super::{Cell, Round, Study};
use crate::analysis::verdict::median;

/// With fewer completed requests than this in a round, its 99th percentile rests on one or two.
pub const SMALL_TAIL: u32 = 200;

#[derive(Debug, Serialize)]
pub struct Summary<'s> {
    pub study: &'s str,
    #[serde(flatten)]
    pub cell: &'s Cell,
    pub rounds: usize,
    pub requests: u64,
    pub failed: u64,
    pub tail_sample_warning: bool,
    #[serde(flatten, serialize_with = "as_fields")]
    pub figures: BTreeMap<&'s str, Range>,
}

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Study {
    /// In the order in which the cells first come.
    pub fn summaries(&self) -> Vec<Summary<'_>> {
        let (mut positions, mut cells) = (HashMap::new(), Vec::<Vec<&Round>>::new());
        for round in &self.rounds {
            let at = *positions.entry(&round.cell).or_insert(cells.len());
            cells.resize(cells.len().max(at + 1), Vec::new());
            cells[at].push(round);
        }
        cells
            .iter()
            .map(|rounds| Summary::new(&self.id, rounds))
            .collect()
    }
}

impl<'s> Summary<'s> {
    fn new(study: &'s str, rounds: &[&'s Round]) -> Self {
        let mut values = BTreeMap::<&str, Vec<f64>>::new();
        for (name, value) in rounds.iter().flat_map(|round| &round.figures) {
            values.entry(name).or_default().push(*value);
        }
        let range = |values: Vec<f64>| {
            let extreme = |pick| values.iter().copied().reduce(pick);
            Some(Range {
                min: extreme(f64::min as fn(_, _) -> _)?,
                max: extreme(f64::max)?,
                median: median(values)?,
            })
        };
        Self {
            study,
            cell: &rounds[0].cell,
            rounds: rounds.len(),
            requests: rounds.iter().map(|round| u64::from(round.requests)).sum(),
            failed: rounds.iter().map(|round| u64::from(round.failed)).sum(),
            tail_sample_warning: rounds.iter().any(|round| round.completed < SMALL_TAIL),
            figures: values
                .into_iter()
                .filter_map(|(name, values)| Some((name, range(values)?)))
                .collect(),
        }
    }

    pub fn median(&self, figure: &str) -> Option<f64> {
        self.figures.get(figure).map(|range| range.median)
    }
}

fn as_fields<S: Serializer>(
    figures: &BTreeMap<&str, Range>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let fields = figures
        .iter()
        .flat_map(|(name, Range { median, min, max })| {
            [("median", median), ("min", min), ("max", max)]
                .map(|(which, value)| (format!("{name}_round_{which}"), value))
        });
    serializer.collect_map(fields)
}
