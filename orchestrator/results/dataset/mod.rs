//! The results as a data set: its columns, its file formats, and the files that are published.

mod card;
mod columns;
mod launches;
mod parquet;
mod publication;
pub mod read;
mod task_files;
mod write;

pub use self::publication::{Publication, Published, publish};
pub use self::write::{Format, export};

const RESULTS_FILE: &str = "data/train-00000-of-00001.parquet";
const LAUNCHES_FILE: &str = "launches/train-00000-of-00001.parquet";
pub const TASK_FILES_FOLDER: &str = "tasks/files/";
