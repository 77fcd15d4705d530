//! The two ways to set a report's text.

use std::fmt::Display;

use comfy_table::{Table, presets};
use serde::Serialize;

use crate::foundation::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Markdown,
}

/// A table and what is to be said of it. With no rows, the table is left out.
#[derive(Default, Serialize)]
pub struct Section {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

impl Style {
    pub fn section(
        self,
        Section {
            header,
            rows,
            notes,
        }: Section,
    ) -> String {
        paragraphs([
            if rows.is_empty() {
                String::new()
            } else {
                self.table(header, rows)
            },
            self.notes(notes),
        ])
    }

    pub fn table(
        self,
        header: impl IntoIterator<Item = impl Display>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> String {
        if self == Self::Plain {
            return columns(header, rows);
        }
        let header: Vec<_> = header
            .into_iter()
            .map(|name| escape(&name.to_string()))
            .collect();
        let width = header.len();
        let cells = |row: Vec<String>| {
            (0..width)
                .map(|at| row.get(at).map_or(String::new(), |cell| escape(cell)))
                .collect()
        };
        let lines = [header, vec!["---".into(); width]]
            .into_iter()
            .chain(rows.into_iter().map(cells));
        lines
            .map(|cells| format!("| {} |\n", cells.join(" | ")))
            .collect()
    }

    /// Sentences, each on a line of its own.
    pub fn notes(self, notes: impl IntoIterator<Item = String>) -> String {
        let set = |note: String| match self {
            Self::Plain => one_line(&note, usize::MAX) + "\n",
            Self::Markdown => format!("- {}\n", escape(&note)),
        };
        notes.into_iter().map(set).collect()
    }

    pub fn heading(self, text: &str) -> String {
        if self == Self::Plain {
            one_line(text, 200) + "\n"
        } else {
            format!("### {}\n", escape(text))
        }
    }
}

/// Aligned columns with no rules or colour, so that they survive a pipe or a paste.
pub fn columns(
    header: impl IntoIterator<Item = impl Display>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(
        header
            .into_iter()
            .map(|name| name.to_string())
            .collect::<Vec<_>>(),
    );
    table.add_rows(rows.into_iter().map(|row| {
        row.iter()
            .map(|cell| one_line(cell, 200))
            .collect::<Vec<_>>()
    }));
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

pub fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    texts
        .into_iter()
        .filter(|text| !text.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Names and errors come from users' files and from patches, and stay text. An underscore within a word means nothing.
fn escape(text: &str) -> String {
    let characters: Vec<_> = one_line(text, usize::MAX).chars().collect();
    let is_word = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
    let escaped = |(at, character): (usize, &char)| match character {
        '<' => "&lt;".into(),
        '&' => "&amp;".into(),
        '_' if is_word(at.wrapping_sub(1)) && is_word(at + 1) => "_".into(),
        '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => format!("\\{character}"),
        other => other.to_string(),
    };
    characters.iter().enumerate().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_leave_its_place_or_become_markup() {
        let table = Style::Markdown.table(
            ["a", "b"],
            [vec!["x|y\n<img> [l](u) _e_ snake_case".into()]],
        );
        assert_eq!(
            table,
            "| a | b |\n| --- | --- |\n| x\\|y &lt;img> \\[l\\](u) \\_e\\_ snake_case |  |\n"
        );
    }
}
