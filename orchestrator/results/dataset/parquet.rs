//! Writes a table as Parquet. The same rows always give the same bytes.
//!
//! Parquet stores a column as the values that are there, with two lists of levels beside them. A
//! definition level says how much of the column's nesting is present, which is how a null is told
//! from a value. A repetition level says whether a value begins a row or continues its list.

use std::io::{self, Write};

use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

use crate::input::tabular::{Column, Record, Type};

/// How many rows are held in memory, and written as one row group.
const GROUP_ROWS: usize = 4096;

// Definition levels in a column of single values.
const NULL: i16 = 0;
const PRESENT: i16 = 1;

// Definition levels in a column of lists.
const EMPTY_LIST: i16 = 1;
const LIST_ELEMENT: i16 = 3;

// Repetition levels.
const NEW_ROW: i16 = 0;
const SAME_ROW: i16 = 1;

/// A field that a record lacks is written as null, and one that is not a column is left out.
pub fn write(
    columns: &[Column],
    records: impl Iterator<Item = Record>,
    out: impl Write + Send,
) -> io::Result<()> {
    write_file(columns, records, out).map_err(io::Error::other)
}

fn write_file(
    columns: &[Column],
    records: impl Iterator<Item = Record>,
    out: impl Write + Send,
) -> Result<()> {
    let fields: String = columns.iter().map(schema_field).collect();
    let schema = parse_message_type(&format!("message schema {{ {fields} }}"))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut file = SerializedFileWriter::new(out, schema.into(), properties.into())?;

    let mut records = records.peekable();
    while records.peek().is_some() {
        let rows: Vec<Record> = records.by_ref().take(GROUP_ROWS).collect();
        let mut group = file.next_row_group()?;
        for column in columns {
            let mut writer = group.next_column()?.expect("the schema has every column");
            write_column(&mut writer, column, &rows)?;
            writer.close()?;
        }
        group.close()?;
    }
    file.close()?;
    Ok(())
}

/// The column in Parquet's schema language.
fn schema_field((name, kind, _): &Column) -> String {
    match kind {
        Type::Text | Type::Exact | Type::Word | Type::Time => {
            format!("optional binary {name} (STRING);")
        }
        Type::Count => format!("optional int64 {name};"),
        Type::Number => format!("optional double {name};"),
        Type::Truth => format!("optional boolean {name};"),
        Type::List => format!(
            "optional group {name} (LIST) {{
                repeated group list {{ optional binary element (STRING); }}
            }}"
        ),
    }
}

fn write_column(
    writer: &mut SerializedColumnWriter,
    (name, kind, _): &Column,
    rows: &[Record],
) -> Result<()> {
    let cells = rows
        .iter()
        .map(|row| row.get(*name).unwrap_or(&Value::Null));
    match kind {
        Type::Text | Type::Exact | Type::Word | Type::Time => {
            write_values::<ByteArrayType>(writer, cells.map(as_text))
        }
        Type::Count => write_values::<Int64Type>(writer, cells.map(Value::as_i64)),
        Type::Number => write_values::<DoubleType>(writer, cells.map(Value::as_f64)),
        Type::Truth => write_values::<BoolType>(writer, cells.map(Value::as_bool)),
        Type::List => write_lists(writer, cells),
    }
}

fn write_values<T: DataType>(
    writer: &mut SerializedColumnWriter,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut values = Vec::new();
    let mut definitions = Vec::new();
    for cell in cells {
        match cell {
            Some(value) => {
                values.push(value);
                definitions.push(PRESENT);
            }
            None => definitions.push(NULL),
        }
    }

    let writer = writer.typed::<T>();
    writer.write_batch(&values, Some(&definitions), None)?;
    Ok(())
}

/// Writes lists of texts. A null is written as an empty list.
fn write_lists<'v>(
    writer: &mut SerializedColumnWriter,
    cells: impl Iterator<Item = &'v Value>,
) -> Result<()> {
    let mut values = Vec::new();
    let mut definitions = Vec::new();
    let mut repetitions = Vec::new();
    for cell in cells {
        let elements: Vec<ByteArray> = match cell.as_array() {
            Some(list) => list.iter().filter_map(as_text).collect(),
            None => Vec::new(),
        };
        if elements.is_empty() {
            definitions.push(EMPTY_LIST);
            repetitions.push(NEW_ROW);
        }
        for (position, element) in elements.into_iter().enumerate() {
            values.push(element);
            definitions.push(LIST_ELEMENT);
            repetitions.push(if position == 0 { NEW_ROW } else { SAME_ROW });
        }
    }

    let writer = writer.typed::<ByteArrayType>();
    writer.write_batch(&values, Some(&definitions), Some(&repetitions))?;
    Ok(())
}

fn as_text(value: &Value) -> Option<ByteArray> {
    value.as_str().map(ByteArray::from)
}
