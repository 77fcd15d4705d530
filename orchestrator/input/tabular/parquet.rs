//! Reads rows from Parquet.

use std::fs::File;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use jiff::Timestamp;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::{Map, Value};

use super::number::DecimalMark;
use super::{Fields, Sink};
use crate::foundation::clock;

/// The bytes with which every Parquet file starts.
pub const MAGIC: &[u8] = b"PAR1";

/// Always false for a pipe, because looking into one would use up its first bytes.
pub fn is_parquet(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let mut start = [0; MAGIC.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == MAGIC
}

/// Hands every row to the sink. Only the columns that are `wanted` are read, because others can be
/// as large as an agent's whole trajectory.
pub fn read(
    file: impl ChunkReader + 'static,
    wanted: impl Fn(&str) -> bool,
    sink: impl Sink,
) -> Result<(), String> {
    // The parquet crate panics on some kinds of damage. That is reported as an error like any
    // other, so the panic's own message is kept off the terminal.
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| send_rows(file, wanted, sink)));
    panic::set_hook(usual_hook);

    match outcome {
        Ok(result) => result,
        Err(_panic) => Err(damaged(ParquetError::General("bad data".into()))),
    }
}

fn send_rows(
    file: impl ChunkReader + 'static,
    wanted: impl Fn(&str) -> bool,
    mut sink: impl Sink,
) -> Result<(), String> {
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let schema = reader.metadata().file_metadata().schema();
    let projection = keep_columns(schema, wanted).map_err(damaged)?;
    let rows = reader.get_row_iter(Some(projection)).map_err(damaged)?;

    for (number, row) in (1..).zip(rows) {
        let columns = row.map_err(damaged)?.into_columns();
        let values = columns
            .into_iter()
            .map(|(name, field)| (name, to_json(&field)));
        let fields = Fields::new(values, DecimalMark::Point);
        sink(&format!("row {number}"), fields)?;
    }
    Ok(())
}

fn keep_columns(schema: &Type, wanted: impl Fn(&str) -> bool) -> Result<Type, ParquetError> {
    let mut columns = schema.get_fields().to_vec();
    columns.retain(|column| wanted(column.name()));
    Type::group_type_builder(schema.name())
        .with_fields(columns)
        .build()
}

fn damaged(error: ParquetError) -> String {
    format!("it is damaged, or is not Parquet ({error}); copy or write it again")
}

fn to_json(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(truth) => (*truth).into(),
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into(),
        // pandas writes a missing value as NaN, which becomes null here.
        Field::Double(number) => (*number).into(),
        // By way of text, 0.1 stays 0.1. A cast would make it 0.10000000149011612.
        Field::Float(number) => number.to_string().parse::<f64>().ok().into(),
        Field::Int(number) => (*number).into(),
        Field::Long(number) => (*number).into(),
        Field::TimestampMillis(milliseconds) => time_to_json(milliseconds.saturating_mul(1000)),
        Field::TimestampMicros(microseconds) => time_to_json(*microseconds),
        Field::ListInternal(list) => list.elements().iter().map(to_json).collect(),
        // No column that evalk reads is nested, so the contents do not matter.
        Field::Group(_) | Field::MapInternal(_) => Value::Object(Map::new()),
        other => other.to_string().into(),
    }
}

fn time_to_json(microseconds: i64) -> Value {
    match Timestamp::from_microsecond(microseconds) {
        Ok(time) => clock::written(time).into(),
        Err(_out_of_range) => microseconds.into(),
    }
}
