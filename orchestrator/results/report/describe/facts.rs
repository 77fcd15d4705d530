//! A list of labelled values, one to a line, with the values aligned.

use std::fmt::Display;

use crate::foundation::text::one_line;

/// Unlike a table's cells, the values are never cut short, so a command can be copied from them.
#[derive(Default)]
pub struct Facts(Vec<(String, String)>);

impl Facts {
    pub fn add(&mut self, label: &str, value: impl Display) {
        self.0.push((label.into(), value.to_string()));
    }

    /// Adds a line with no label, which reads as part of the fact above it.
    pub fn add_detail(&mut self, value: impl Display) {
        self.add("", value);
    }

    pub fn text(&self) -> String {
        let label_widths = self.0.iter().map(|(label, _)| label.len());
        let width = label_widths.max().unwrap_or(0);

        let mut text = String::new();
        for (label, value) in &self.0 {
            text += &format!("{label:width$}  {}\n", one_line(value, usize::MAX));
        }
        text
    }
}
