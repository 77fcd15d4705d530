//! Writes a table as Parquet. The same rows always give the same bytes.

use std::io::{self, Write};

use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

use crate::input::tabular::{Column, Record, Type};

const GROUP_ROWS: usize = 4096;

pub fn write(
    columns: &[Column],
    records: impl Iterator<Item = Record>,
    out: impl Write + Send,
) -> io::Result<()> {
    write_groups(columns, records, out).map_err(io::Error::other)
}

fn write_groups(
    columns: &[Column],
    records: impl Iterator<Item = Record>,
    out: impl Write + Send,
) -> Result<()> {
    let field = |(name, kind, _): &Column| match kind {
        Type::Text | Type::Exact | Type::Word | Type::Time => {
            format!("optional binary {name} (STRING);")
        }
        Type::Count => format!("optional int64 {name};"),
        Type::Number => format!("optional double {name};"),
        Type::Truth => format!("optional boolean {name};"),
        Type::List => {
            format!(
                "optional group {name} (LIST) {{ repeated group list {{ optional binary element (STRING); }} }}"
            )
        }
    };
    let schema = parse_message_type(&format!(
        "message schema {{ {} }}",
        columns.iter().map(field).collect::<String>()
    ))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let (mut file, mut records) = (
        SerializedFileWriter::new(out, schema.into(), properties.into())?,
        records.peekable(),
    );
    while records.peek().is_some() {
        let (records, mut group): (Vec<_>, _) = (
            records.by_ref().take(GROUP_ROWS).collect(),
            file.next_row_group()?,
        );
        for (name, kind, _) in columns {
            let mut column = group.next_column()?.expect("the schema has one for each");
            let cells = records
                .iter()
                .map(|record| record.get(*name).unwrap_or(&Value::Null));
            match kind {
                Type::Text | Type::Exact | Type::Word | Type::Time => {
                    scalars::<ByteArrayType>(&mut column, cells.map(text))?
                }
                Type::Count => scalars::<Int64Type>(&mut column, cells.map(Value::as_i64))?,
                Type::Number => scalars::<DoubleType>(&mut column, cells.map(Value::as_f64))?,
                Type::Truth => scalars::<BoolType>(&mut column, cells.map(Value::as_bool))?,
                Type::List => lists(&mut column, cells)?,
            }
            column.close()?;
        }
        group.close()?;
    }
    file.close().map(drop)
}

fn scalars<T: DataType>(
    column: &mut SerializedColumnWriter,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let cells: Vec<_> = cells.collect();
    let defined: Vec<_> = cells.iter().map(|cell| i16::from(cell.is_some())).collect();
    column
        .typed::<T>()
        .write_batch(
            &cells.into_iter().flatten().collect::<Vec<_>>(),
            Some(&defined),
            None,
        )
        .map(drop)
}

/// In Parquet's levels, an empty list is defined to depth 1 and an element to depth 3.
fn lists<'v>(
    column: &mut SerializedColumnWriter,
    cells: impl Iterator<Item = &'v Value>,
) -> Result<()> {
    let (mut values, mut defined, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
    for cell in cells {
        let before = values.len();
        values.extend(cell.as_array().into_iter().flatten().filter_map(text));
        let length = values.len() - before;
        defined.extend(std::iter::repeat_n(
            if length == 0 { 1 } else { 3 },
            length.max(1),
        ));
        repeated.extend((0..length.max(1)).map(|at| i16::from(at > 0)));
    }
    column
        .typed::<ByteArrayType>()
        .write_batch(&values, Some(&defined), Some(&repeated))
        .map(drop)
}

fn text(value: &Value) -> Option<ByteArray> {
    value.as_str().map(ByteArray::from)
}
