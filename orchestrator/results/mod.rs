//! What is made of stored results: rows, reports and the published data set.

pub mod dataset;
pub mod report;
