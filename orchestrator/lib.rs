//! evalk judges optimisation patches to inference engines.
//!
//! ```text
//! task + samples -> trees -> images -> launches -> store -> verdicts -> report
//! ```
//!
//! [`evaluate`] drives those steps for one task, and [`sweep`] for many at once. docs/architecture.md has a map of the modules.

pub mod arm;
mod assets;
mod cli;
mod clock;
mod command_line;
pub mod demo;
mod digest;
mod disk;
pub mod doctor;
pub mod draft;
pub mod error;
pub mod evaluate;
pub mod event;
pub mod executor;
pub mod gc;
pub mod git;
pub mod home;
pub mod hub;
pub mod import;
pub mod label;
mod launch;
pub mod mask;
pub mod metric;
pub mod observation;
pub mod outcome;
pub mod overlap;
pub mod owner;
pub mod parse;
pub mod patch;
mod phase;
mod python;
mod python_json;
pub mod reach;
mod released;
pub mod reparse;
mod results;
mod retry;
pub mod samples;
pub mod schedule;
pub mod slot;
pub mod slurm;
pub mod store;
pub mod study;
pub mod sweep;
pub mod tabular;
pub mod task;
pub mod text;
pub mod verdict;

#[doc(hidden)]
pub use self::cli::main;
#[doc(hidden)]
pub use self::released::{dataset, report};
