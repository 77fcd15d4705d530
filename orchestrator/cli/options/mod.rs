//! The groups of options that several commands take.

pub mod clones;
pub mod patches;
pub mod scoring;
pub mod task;
