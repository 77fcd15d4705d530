//! Typed columns.

use super::Fields;

/// One row of a table, by column.
pub type Record = serde_json::Map<String, serde_json::Value>;

/// A name, a type, and what it means.
pub type Column = (&'static str, Type, &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A name, whose surrounding spaces mean nothing.
    Text,
    /// Text that is kept to the character.
    Exact,
    /// One of a few known words.
    Word,
    /// Written as text.
    Time,
    Count,
    Number,
    Truth,
    /// Of texts.
    List,
}

impl Fields {
    /// Takes each of these columns out, as its type.
    pub fn record(&mut self, columns: &[Column]) -> Result<Record, String> {
        let cell = |(name, kind, _): &Column| {
            let value = match kind {
                Type::Text => self.text(name)?.into(),
                Type::Exact => self.exact_text(name)?.into(),
                Type::Word => self.text(name)?.map(|word| word.to_lowercase()).into(),
                Type::Time => self.time(name)?.into(),
                Type::Count => self.count(name)?.into(),
                Type::Number => self.number(name)?.into(),
                Type::Truth => self.truth(name)?.into(),
                Type::List => self.list(name)?.into(),
            };
            Ok((name.to_string(), value))
        };
        columns.iter().map(cell).collect()
    }
}
