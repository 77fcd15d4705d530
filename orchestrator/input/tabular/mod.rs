//! Rows of named fields, from JSON, CSV or Parquet as people and their tools save them.
//!
//! Each reader hands its rows to a function, one at a time, with the words that an error names the row by.

mod column;
pub mod csv;
mod fields;
pub mod json;
pub mod parquet;
mod time;

pub use self::column::{Column, Record, Type};
pub use self::fields::{Fields, normalised};

/// The function that takes the rows. Its error ends the reading.
pub trait Sink: FnMut(&str, Fields) -> Result<(), String> {}

impl<F: FnMut(&str, Fields) -> Result<(), String>> Sink for F {}

/// A sink that reads each row into `rows`, and stops at the first bad one.
pub fn collect<'a, T>(
    rows: &'a mut Vec<T>,
    mut read: impl FnMut(Fields) -> Result<T, String> + 'a,
) -> impl Sink + 'a {
    move |place: &str, fields| {
        read(fields)
            .map(|row| rows.push(row))
            .map_err(|problem| format!("{place}: {problem}"))
    }
}
