//! Matches names against what a user typed, which may be a name or a glob.

use globset::{Glob, GlobMatcher};

/// A name, which may also be read as a glob.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    /// `None` if the text is not a valid glob. It then matches only itself.
    glob: Option<GlobMatcher>,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.into(),
            glob: Glob::new(text).ok().map(|glob| glob.compile_matcher()),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        self.text == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}
