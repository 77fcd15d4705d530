//! What every other folder builds on: errors, outcomes, metrics, the home folder, and small helpers
//! for text, time and hashes.
//!
//! Nothing here knows about tasks, git, Docker or the database.

pub mod activity;
mod caveat;
pub mod clock;
pub mod command_line;
pub mod digest;
pub mod error;
pub mod event;
pub mod file_lock;
pub mod home;
pub mod metric;
pub mod outcome;
pub mod phase;
pub mod python_json;
pub mod retry;
pub mod terminal;
pub mod text;
