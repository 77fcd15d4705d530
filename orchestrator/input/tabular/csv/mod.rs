//! Reads and writes rows in CSV.

mod formula;
mod read;
mod write;

pub use self::read::Table;
pub use self::write::write;
