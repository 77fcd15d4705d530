//! The results as a data set: its columns, its file formats, and the files that are published.

mod card;
pub mod columns;
mod launches;
mod parquet;
mod publication;
pub mod read;
mod write;

pub use self::publication::{Publication, Published, publish};
pub use self::write::{Format, csv, export};

/// One row of a table, by column.
pub type Record = serde_json::Map<String, serde_json::Value>;
