//! The results as a data set: its columns, its file formats, and the files that are published.
//!
//! `evalk export` is [`write`], and `evalk import` reads the same rows back through [`read`].
//!
//! `evalk publish` has two halves. [`publication`] makes the files from the store: the results, the
//! [`launches`], the [`task_files`] and the [`card`]. Then [`mod@publish`] compares them with what
//! the Hub has, keeps the rows that only the Hub has ([`carry_over`]), and makes one commit.

mod card;
mod carry_over;
mod columns;
mod launches;
mod parquet;
mod publication;
mod publish;
pub mod read;
mod task_files;
mod write;

pub use self::publication::Publication;
pub use self::publish::{Published, publish};
pub use self::write::{Format, export};

// The paths within a published data set.
const RESULTS_FILE: &str = "data/train-00000-of-00001.parquet";
const LAUNCHES_FILE: &str = "launches/train-00000-of-00001.parquet";
const LAUNCHES_FOLDER: &str = "launches/";
const CARD_FILE: &str = "README.md";
const MANIFEST_FILE: &str = "manifest.json";
pub const TASK_FILES_FOLDER: &str = "tasks/files/";
