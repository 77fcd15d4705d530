//! Rows in CSV, with any usual separator and with or without a title above the header.

use std::collections::BTreeSet;
use std::io::{self, Write};

use csv::{Reader, ReaderBuilder, StringRecord};
use serde_json::Value;

use super::fields::{DecimalMark, readings};
use super::{Fields, Sink, normalised};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header is looked for.
const TITLE_LINES: usize = 30;
/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\n'];

/// A text from its header on.
pub struct Table<'t> {
    text: &'t str,
    title_lines: usize,
    separator: u8,
}

impl<'t> Table<'t> {
    /// The table, if the text has a header with this column.
    pub fn find(text: &'t str, column: &str) -> Option<Self> {
        let mut start = 0;
        for (title_lines, line) in lines(text).take(TITLE_LINES).enumerate() {
            let is_header = |separator: &u8| {
                line.contains(*separator as char)
                    && line
                        .split(*separator as char)
                        .any(|name| normalised(name) == normalised(column))
            };
            if let Some(separator) = SEPARATORS.into_iter().find(is_header) {
                return Some(Self {
                    text: &text[start..],
                    title_lines,
                    separator,
                });
            }
            start += line.len();
        }
        None
    }

    pub fn read(&self, mut sink: impl Sink) -> Result<(), String> {
        let (mark, mut records) = (self.decimal_mark(), self.reader().into_records());
        let header = records.next().and_then(Result::ok).unwrap_or_default();
        let mut names = BTreeSet::new();
        if let Some(twice) = header
            .iter()
            .find(|name| !normalised(name).is_empty() && !names.insert(normalised(name)))
        {
            return Err(format!(
                "line {}: two columns are named `{twice}`",
                self.title_lines + 1
            ));
        }
        let is_spaced = header.iter().skip(1).all(|name| name.starts_with(' '));
        let unspaced =
            |cell: &str| value(cell.strip_prefix(' ').filter(|_| is_spaced).unwrap_or(cell));
        let width = header.len()
            - header
                .iter()
                .rev()
                .take_while(|name| name.trim().is_empty())
                .count();
        let (mut line, mut counted) = (self.title_lines + 1, 0);
        let mut records = records.peekable();
        while let Some(record) = records.next() {
            let record = record.map_err(|error| error.to_string())?;
            // A record is placed before the blank lines that lead up to it.
            let rest = self.text[record.position().map_or(0, |at| at.byte() as usize)..]
                .trim_start_matches(['\r', '\n']);
            line += lines(&self.text[counted..self.text.len() - rest.len()]).count();
            counted = self.text.len() - rest.len();
            if record.iter().all(|cell| cell.trim().is_empty()) || record == header {
                continue;
            } else if record.len() < width
                || record
                    .iter()
                    .skip(header.len())
                    .any(|cell| !cell.trim().is_empty())
            {
                return Err(format!(
                    "line {line}: it has {} cell(s) where the header has {width}",
                    record.len()
                ));
            } else if records.peek().is_none()
                && rest.matches('"').count() % 2 == 1
                && rest.contains(&format!("{}\"", self.separator as char))
            {
                return Err(format!("line {line}: it is cut short within quotes"));
            }
            let cells = header
                .iter()
                .zip(&record)
                .filter(|(name, _)| !name.trim().is_empty());
            sink(
                &format!("line {line}"),
                Fields::new(
                    cells.map(|(name, cell)| (name.into(), unspaced(cell))),
                    mark,
                ),
            )?;
        }
        Ok(())
    }

    /// By the cells that can be read in only one way.
    fn decimal_mark(&self) -> DecimalMark {
        let (mut points, mut commas) = (0, 0);
        let count = |record: StringRecord| {
            for cell in record
                .iter()
                .filter(|cell| cell.contains([',', '.']) && cell.len() < 40)
            {
                let [pointed, commaed] = readings(cell);
                points += usize::from(pointed.is_some() && commaed.is_none());
                commas += usize::from(commaed.is_some() && pointed.is_none());
            }
        };
        self.reader()
            .into_records()
            .flatten()
            .take(10_000)
            .for_each(count);
        match () {
            () if commas > points => DecimalMark::Comma,
            () if points > 0 || self.separator == b',' => DecimalMark::Point,
            () => DecimalMark::Unknown,
        }
    }

    fn reader(&self) -> Reader<&'t [u8]> {
        ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator)
            .from_reader(self.text.as_bytes())
    }
}

/// Null is an empty cell, and a list is JSON.
pub fn write<'h>(
    header: impl IntoIterator<Item = &'h str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>,
    out: impl Write,
) -> io::Result<()> {
    let cell = |value| match value {
        Value::Null => String::new(),
        Value::String(text) => defused(&text),
        other => other.to_string(),
    };
    // The writer's own error would hide that the reader of a pipe has gone.
    let plain = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(header).map_err(plain)?;
    rows.into_iter()
        .try_for_each(|row| writer.write_record(row.into_iter().map(cell)))
        .map_err(plain)?;
    writer.flush()
}

/// Text as a cell that no spreadsheet runs: an apostrophe goes before a formula's first character. Reading undoes it.
fn defused(text: &str) -> String {
    if is_formula(text) {
        format!("'{text}")
    } else {
        text.into()
    }
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches(['\'', ' '])
        .starts_with(FORMULA_STARTS)
}

fn value(cell: &str) -> Value {
    match cell.strip_prefix('\'') {
        _ if cell.is_empty() => Value::Null,
        Some(text) if is_formula(text) => text.into(),
        _ => cell.into(),
    }
}

/// With their ends, which may be of any system.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(if text.contains('\n') { '\n' } else { '\r' })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::collect;
    use super::*;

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

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_defused_cell_is_no_formula_and_reads_back(text in "['=+@ \ta-]{1,4}") {
            prop_assert!(!defused(&text).trim_start_matches(' ').starts_with(FORMULA_STARTS));
            prop_assert_eq!(value(&defused(&text)), Value::from(text));
        }
    }
}
