//! Reads rows of named fields from JSON, CSV or Parquet, as people and their tools save them.
//!
//! Each format's reader hands its rows to a [`Sink`], one at a time, as [`Fields`]. The sink takes
//! out the fields that it wants, and `Fields` converts each to the type that is asked for.

mod column;
pub mod csv;
mod fields;
pub mod json;
mod number;
pub mod parquet;
mod time;

pub use self::column::{Column, Record, Type};
pub use self::fields::{Fields, normalised};

/// A function that takes each row, after the row's place in its file, such as "line 3". An error
/// from it ends the reading.
pub trait Sink: FnMut(&str, Fields) -> Result<(), String> {}

impl<F: FnMut(&str, Fields) -> Result<(), String>> Sink for F {}

/// A sink that converts each row with `read` and adds it to `rows`. It stops at the first bad row,
/// with an error that names the row's place.
pub fn collect<'a, T>(
    rows: &'a mut Vec<T>,
    mut read: impl FnMut(Fields) -> Result<T, String> + 'a,
) -> impl Sink + 'a {
    move |place: &str, fields| {
        let row = read(fields).map_err(|problem| format!("{place}: {problem}"))?;
        rows.push(row);
        Ok(())
    }
}
