//! Rows in Parquet.

use std::fs::File;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::Value;

use super::fields::DecimalMark;
use super::{Fields, Sink};

pub const MAGIC: &[u8] = b"PAR1";

/// A pipe is not looked into, since that would use up its start.
pub fn is_parquet(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut magic))
            .is_ok()
        && magic == MAGIC
}

/// Only the columns that are `wanted` are read. Others can hold an agent's whole trajectory.
pub fn read(
    file: impl ChunkReader + 'static,
    wanted: impl Fn(&str) -> bool,
    mut sink: impl Sink,
) -> Result<(), String> {
    let rows = || {
        let reader = SerializedFileReader::new(file)?;
        let schema = reader.metadata().file_metadata().schema();
        let columns = schema
            .get_fields()
            .iter()
            .filter(|column| wanted(column.name()))
            .cloned()
            .collect();
        let projection = Type::group_type_builder(schema.name())
            .with_fields(columns)
            .build()?;
        for (number, row) in (1..).zip(reader.get_row_iter(Some(projection))?) {
            let values = row?
                .into_columns()
                .into_iter()
                .map(|(name, field)| (name, json(&field)));
            if let Err(problem) = sink(
                &format!("row {number}"),
                Fields::new(values, DecimalMark::Point),
            ) {
                return Ok(Err(problem));
            }
        }
        Ok(Ok(()))
    };
    // The reader panics on some kinds of damage, which is then no news for the terminal.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(AssertUnwindSafe(rows));
    panic::set_hook(hook);
    result
        .unwrap_or_else(|_| Err(ParquetError::General("bad data".into())))
        .map_err(|error| format!("it is damaged, or is not Parquet ({error})"))?
}

fn json(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(truth) => (*truth).into(),
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into(),
        // pandas writes a missing value as NaN, which becomes null here.
        Field::Double(number) => (*number).into(),
        Field::Float(number) => number.to_string().parse::<f64>().ok().into(),
        Field::Int(number) => (*number).into(),
        Field::Long(number) => (*number).into(),
        Field::TimestampMillis(count) => time(count.saturating_mul(1000)),
        Field::TimestampMicros(count) => time(*count),
        Field::ListInternal(list) => list.elements().iter().map(json).collect(),
        Field::Group(_) | Field::MapInternal(_) => Value::Object(serde_json::Map::new()),
        other => other.to_string().into(),
    }
}

fn time(microseconds: i64) -> Value {
    jiff::Timestamp::from_microsecond(microseconds).map_or(microseconds.into(), |time| {
        crate::foundation::clock::written(time).into()
    })
}
