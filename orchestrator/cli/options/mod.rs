//! The groups of options that several commands take. Each knows how to load what it names.
//!
//! The structs here have no doc comments, since clap would take those for a command's help.

mod clones;
mod image;
mod measuring;
mod patches;
mod scoring;
mod task;

pub use self::clones::CloneOptions;
pub use self::image::ImageOptions;
pub use self::measuring::MeasuringOptions;
pub use self::patches::PatchOptions;
pub use self::scoring::ScoringOptions;
pub use self::task::TaskOptions;
