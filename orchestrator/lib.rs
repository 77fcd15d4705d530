//! evalk judges optimisation patches to inference engines.
//!
//! ```text
//! task + samples -> trees -> images -> launches -> store -> verdicts -> report
//! ```
//!
//! [`evaluate`] drives those steps for one task. docs/architecture.md has a map of the modules.

pub mod arm;
mod assets;
mod clock;
mod command_line;
pub mod demo;
mod digest;
pub mod doctor;
pub mod error;
pub mod evaluate;
pub mod event;
pub mod executor;
pub mod git;
pub mod home;
pub mod hub;
mod launch;
pub mod metric;
pub mod observation;
pub mod outcome;
pub mod parse;
pub mod patch;
mod python;
mod python_json;
pub mod reach;
pub mod report;
pub mod samples;
pub mod schedule;
pub mod slot;
pub mod store;
pub mod task;
pub mod text;
pub mod verdict;
