//! Turns captured terminal output into plain lines.

use crate::foundation::terminal::without_escapes;

const NO_BREAK_SPACE: char = '\u{a0}';

/// Output without colour or no-break spaces. Each redraw of a progress bar is a line of its own.
pub struct Lines(String);

impl Lines {
    pub fn new(output: &[u8]) -> Self {
        Self(without_escapes(output).replace(NO_BREAK_SPACE, " "))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The lines that are not blank, trimmed.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|line| !line.is_empty())
    }
}
