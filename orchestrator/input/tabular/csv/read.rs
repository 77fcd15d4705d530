//! Reads rows from CSV, with any usual separator, and with or without a title above the header.
//!
//! The csv crate splits the text into cells. This file finds the header, refuses damaged rows, and
//! keeps track of lines for the errors.

use std::collections::BTreeSet;

use csv::{ReaderBuilder, StringRecord, StringRecordsIntoIter};
use serde_json::Value;

use super::formula;
use crate::input::tabular::number::{DecimalMark, Readings};
use crate::input::tabular::{Fields, Sink, normalised};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header must be among this many lines at the top.
const HEADER_SEARCH_LINES: usize = 30;
/// The decimal mark is told from this many rows at the top.
const DECIMAL_MARK_ROWS: usize = 10_000;
/// A cell of this many bytes or more is no evidence for a decimal mark.
const LONG_CELL: usize = 40;

/// A table that has been found in a text.
pub struct Table<'t> {
    /// From the header on.
    text: &'t str,
    /// Where the header is in the whole text, from 1.
    header_line: usize,
    separator: u8,
}

impl<'t> Table<'t> {
    /// The table, if the text has a header with this column.
    pub fn find(text: &'t str, column: &str) -> Option<Self> {
        let mut start = 0;
        for (header_line, line) in (1..=HEADER_SEARCH_LINES).zip(lines(text)) {
            for separator in SEPARATORS {
                if is_header(line, separator.into(), column) {
                    return Some(Self {
                        text: &text[start..],
                        header_line,
                        separator,
                    });
                }
            }
            start += line.len();
        }
        None
    }

    /// Hands every row to the sink, except blank ones and repeats of the header.
    pub fn read(&self, mut sink: impl Sink) -> Result<(), String> {
        let mark = self.decimal_mark();
        let mut records = self.records().peekable();
        let names = records.next().and_then(Result::ok).unwrap_or_default();
        let header = Header::new(names)
            .map_err(|problem| format!("line {}: {problem}", self.header_line))?;

        let mut line = self.header_line;
        let mut previous_start = 0;
        while let Some(record) = records.next() {
            let record = record.map_err(|error| error.to_string())?;

            // The csv crate's own count of lines is wrong after blank lines, and with bare CRs.
            let start = self.start_of(&record);
            line += lines(&self.text[previous_start..start]).count();
            previous_start = start;

            if record.iter().all(is_blank) || record == header.names {
                continue;
            }
            let place = format!("line {line}");
            if !header.fits(&record) {
                return Err(format!(
                    "{place}: it has {} cell(s) where the header has {}",
                    record.len(),
                    header.width
                ));
            }
            let is_last = records.peek().is_none();
            if is_last && self.ends_within_quotes(start) {
                return Err(format!("{place}: it is cut short within quotes"));
            }
            sink(&place, header.fields_of(&record, mark))?;
        }
        Ok(())
    }

    fn records(&self) -> StringRecordsIntoIter<&'t [u8]> {
        ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator)
            .from_reader(self.text.as_bytes())
            .into_records()
    }

    /// The offset of a record's first cell. The csv crate's is before any blank lines above it.
    fn start_of(&self, record: &StringRecord) -> usize {
        let offset = record.position().map_or(0, |position| position.byte());
        let rest = self.text[offset as usize..].trim_start_matches(['\r', '\n']);
        self.text.len() - rest.len()
    }

    /// Whether the last row, which begins at `start`, opens a quoted cell and does not close it.
    /// The csv crate accepts such a row, but it means that the file was cut short.
    fn ends_within_quotes(&self, start: usize) -> bool {
        let row = &self.text[start..];
        let opening = format!("{}\"", char::from(self.separator));
        row.matches('"').count() % 2 == 1 && row.contains(&opening)
    }

    /// Decided by a vote of the cells that are a number under only one of the marks.
    fn decimal_mark(&self) -> DecimalMark {
        let mut points = 0;
        let mut commas = 0;
        for record in self.records().flatten().take(DECIMAL_MARK_ROWS) {
            for cell in &record {
                match only_possible_mark(cell) {
                    DecimalMark::Point => points += 1,
                    DecimalMark::Comma => commas += 1,
                    DecimalMark::Unknown => {}
                }
            }
        }

        if commas > points {
            DecimalMark::Comma
        } else if points > 0 || self.separator == b',' {
            DecimalMark::Point
        } else {
            DecimalMark::Unknown
        }
    }
}

struct Header {
    names: StringRecord,
    /// The number of columns, without the nameless ones that a spreadsheet leaves at the end.
    width: usize,
    /// The writer puts a space after each separator, which is then no part of the cell.
    is_spaced: bool,
}

impl Header {
    fn new(names: StringRecord) -> Result<Self, String> {
        let mut seen = BTreeSet::new();
        for name in &names {
            let key = normalised(name);
            if !key.is_empty() && !seen.insert(key) {
                return Err(format!("two columns are named `{name}`"));
            }
        }

        let nameless_at_end = names.iter().rev().take_while(|name| is_blank(name)).count();
        let is_spaced = names.iter().skip(1).all(|name| name.starts_with(' '));
        Ok(Self {
            width: names.len() - nameless_at_end,
            is_spaced,
            names,
        })
    }

    /// Whether a row has a cell for every column, and only blank ones beyond the header's end.
    fn fits(&self, record: &StringRecord) -> bool {
        record.len() >= self.width && record.iter().skip(self.names.len()).all(is_blank)
    }

    fn fields_of(&self, record: &StringRecord, mark: DecimalMark) -> Fields {
        let cells = self.names.iter().zip(record);
        let values = cells
            .filter(|(name, _)| !is_blank(name))
            .map(|(name, cell)| (name.into(), self.value_of(cell)));
        Fields::new(values, mark)
    }

    fn value_of(&self, cell: &str) -> Value {
        let cell = match cell.strip_prefix(' ') {
            Some(rest) if self.is_spaced => rest,
            _ => cell,
        };
        if cell.is_empty() {
            Value::Null
        } else {
            formula::unescape(cell).into()
        }
    }
}

fn is_header(line: &str, separator: char, column: &str) -> bool {
    let column = normalised(column);
    line.contains(separator) && line.split(separator).any(|name| normalised(name) == column)
}

fn only_possible_mark(cell: &str) -> DecimalMark {
    if cell.len() >= LONG_CELL || !cell.contains([',', '.']) {
        return DecimalMark::Unknown;
    }
    let readings = Readings::of(cell);
    match (readings.with_point, readings.with_comma) {
        (Some(_), None) => DecimalMark::Point,
        (None, Some(_)) => DecimalMark::Comma,
        _ => DecimalMark::Unknown,
    }
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

/// Each line with its end. Unlike `str::lines`, this also splits a text that has only bare CRs.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    text.split_inclusive(line_end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::tabular::collect;

    fn read(text: &str) -> Result<Vec<(String, Option<f64>)>, String> {
        let mut rows = Vec::new();
        let table = Table::find(text, "item_id").ok_or("no table")?;
        table.read(collect(&mut rows, |mut row| {
            Ok((row.name("item_id")?, row.number("mean_ms")?))
        }))?;
        Ok(rows)
    }

    #[test]
    fn tables_as_spreadsheets_save_them_read_alike() {
        for text in [
            "item_id,mean_ms\na,3164.59\nb,",
            "Results, March\r\n\r\nItem ID,Mean (ms),\r\na,\"3,164.59\",\r\n,,\r\n\r\nb,N/A,\r\n",
            "sep=;\nITEM-ID;MEAN-MS\na;3.164,59\nb;\n",
            "\tmean_ms\titem_id\r0\t3164.59\ta\r1\t\tb\r",
        ] {
            assert_eq!(
                read(text),
                Ok(vec![("a".into(), Some(3164.59)), ("b".into(), None)]),
                "{text}"
            );
        }
    }

    #[test]
    fn a_space_after_each_separator_is_no_part_of_a_cell() {
        let mut rows = Vec::new();
        let table = Table::find("item_id, command\na, bench  x ", "item_id").unwrap();
        table
            .read(collect(&mut rows, |mut row| row.exact_text("command")))
            .unwrap();
        assert_eq!(rows, [Some("bench  x ".into())]);
    }

    #[test]
    fn a_damaged_row_is_named_by_its_line() {
        for (row, problem) in [
            ("b", "it has 1 cell(s) where the header has 2"),
            ("b,3,164.59", "it has 3 cell(s) where the header has 2"),
            ("b,\"3,1", "it is cut short within quotes"),
            ("b,fast", "`mean_ms` must be a number, not fast"),
        ] {
            assert_eq!(
                read(&format!(
                    "Title\r\nitem_id,mean_ms\r\n\"a\r\na\",1\r\n\r\n{row}"
                )),
                Err(format!("line 6: {problem}"))
            );
        }
    }
}
