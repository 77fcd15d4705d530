//! How many of a group's samples ended in each way.

use serde::{Deserialize, Serialize};

use crate::foundation::outcome::Flag;
use crate::results::report::Row;
use crate::results::report::groups::count;

/// The counts that an agent's summary and a task's summary both have.
#[derive(Debug, Serialize, Deserialize)]
pub struct Counts {
    pub samples: usize,
    pub passed: usize,
    pub inconclusive: usize,
    pub empty_patches: usize,
    pub infra_errors: usize,
    /// Imported with no runs of the parent and the human, and so without a verdict.
    pub without_references: usize,
    /// Imported with figures that cannot have come from their command.
    pub contradict_command: usize,
}

impl Counts {
    pub(super) fn new(rows: &[&Row]) -> Self {
        Self {
            samples: rows.len(),
            passed: count(rows, Row::passes),
            inconclusive: count(rows, Row::is_inconclusive),
            empty_patches: count(rows, Row::is_empty_patch),
            infra_errors: count(rows, Row::is_unjudged),
            without_references: count(rows, |row| row.has_flag(Flag::Imported)),
            contradict_command: count(rows, |row| row.has_flag(Flag::ContradictsCommand)),
        }
    }
}
