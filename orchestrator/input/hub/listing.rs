//! What the Hub says of a file when it lists a repository.

use serde::{Deserialize, Serialize};

/// A file in a repository's listing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedFile {
    pub path: String,
    /// Git's id for the file, which changes with its contents.
    pub oid: String,
    /// In bytes. It only serves to show progress, so a stored listing does without it.
    #[serde(skip)]
    pub size: u64,
}
