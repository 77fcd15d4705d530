//! Reads what users hand to evalk: tasks, patches, and the models and data that a task needs.
//!
//! A [`task`] says what to measure, and [`samples`] are the agents' patches for it. A new source of
//! patches goes in [`samples`]. [`hub`] is the only code that talks to Hugging Face, and
//! [`tabular`] reads rows from JSON, CSV and Parquet.

pub mod assets;
pub mod demo;
pub mod draft;
pub mod hub;
pub mod samples;
pub mod tabular;
pub mod task;
