//! From the store to result rows, and from rows to scores and tables.

pub mod describe;
mod row;
mod scores;
mod summary;
pub mod table;

pub use self::row::{Row, rows};
pub use self::summary::{AgentSummary, Report, TaskSummary};
use crate::store::StoredSample;

/// Drops the demo's samples, unless there are no others.
pub fn leave_out_demo(samples: &mut Vec<StoredSample>) {
    if samples.iter().any(|sample| !sample.is_demo) {
        samples.retain(|sample| !sample.is_demo);
    }
}
