//! Describes a table's columns, and converts a row's fields to their types.

use serde_json::{Map, Value};

use super::Fields;

/// One row of a table, by the names of its columns.
pub type Record = Map<String, Value>;

/// A column's name, its type, and a description for readers.
pub type Column = (&'static str, Type, &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Text that is trimmed, such as a name.
    Text,
    /// Text that is kept exactly as it is.
    Exact,
    /// One of a few known words. It is put in lower case.
    Word,
    /// A point in time, written as text.
    Time,
    /// A whole number from 0.
    Count,
    Number,
    /// True or false.
    Truth,
    /// A list of texts.
    List,
}

impl Fields {
    /// Takes each of these columns out, as its type.
    pub fn record(&mut self, columns: &[Column]) -> Result<Record, String> {
        let mut record = Record::new();
        for &(name, column_type, _description) in columns {
            record.insert(name.into(), self.take_as(name, column_type)?);
        }
        Ok(record)
    }

    fn take_as(&mut self, name: &str, column_type: Type) -> Result<Value, String> {
        Ok(match column_type {
            Type::Text => self.text(name)?.into(),
            Type::Exact => self.exact_text(name)?.into(),
            Type::Word => self.text(name)?.map(|word| word.to_lowercase()).into(),
            Type::Time => self.time(name)?.into(),
            Type::Count => self.count(name)?.into(),
            Type::Number => self.number(name)?.into(),
            Type::Truth => self.truth(name)?.into(),
            Type::List => self.list(name)?.into(),
        })
    }
}
