//! Reads what users hand to evalk: tasks, patches, and the models and data that a task needs.
//!
//! A [`task`] says what to measure, and [`draft`] writes a first version of one. [`samples`] are
//! the agents' patches for it: a new source of patches goes in `samples/`, whose `mod.rs` lists the
//! steps. [`assets`] fetches a task's models and data, and [`demo`] unpacks a built-in example.
//!
//! [`hub`] is the only code that talks to Hugging Face, and [`tabular`] reads rows from JSON, CSV
//! and Parquet.

pub mod assets;
pub mod demo;
pub mod draft;
pub mod hub;
pub mod samples;
pub mod tabular;
pub mod task;
