//! Patches in Parquet.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::Value;

use super::{Record, record};

/// A pipe is not looked into, since that would use up its start.
pub fn is_parquet(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"PAR1"
}

/// Each row, or what is wrong with it. A file that cannot be read at all counts as one bad row.
pub fn read(path: &Path) -> Vec<Result<Record, String>> {
    // The reader panics on some kinds of damage.
    let rows =
        std::panic::catch_unwind(|| rows(path)).unwrap_or_else(|_| Err(ParquetError::General("bad data".into())));
    let read_row = |(number, row)| record::read(row).map_err(|problem| format!("row {number}: {problem}"));
    match rows {
        Ok(rows) => (1..).zip(rows).map(read_row).collect(),
        Err(error) => vec![Err(format!("it is damaged, or is not Parquet ({error})"))],
    }
}

/// Only the columns that a sample needs are read. The others hold whole trajectories.
fn rows(path: &Path) -> Result<Vec<Vec<(String, Value)>>, ParquetError> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let schema = reader.metadata().file_metadata().schema();
    let columns = schema.get_fields().iter().filter(|column| record::reads(column.name())).cloned().collect();
    let projection = Type::group_type_builder(schema.name()).with_fields(columns).build()?;
    let named = |(name, field)| (name, json(field));
    reader.get_row_iter(Some(projection))?.map(|row| Ok(row?.into_columns().into_iter().map(named).collect())).collect()
}

fn json(field: Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Str(text) => text.into(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into(),
        // pandas writes a missing value as NaN, which becomes null here.
        Field::Double(number) => number.into(),
        Field::Float(number) => number.into(),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => Value::Array(Vec::new()),
        other => other.to_string().into(),
    }
}
