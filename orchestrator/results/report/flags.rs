//! The flags of a row.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::foundation::outcome::{Caveat, Flag};

/// Both kinds are written as their own name alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub(crate) enum RowFlag {
    Flag(Flag),
    Caveat(Caveat),
}

impl std::fmt::Display for RowFlag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Caveat(caveat) => caveat.fmt(f),
        }
    }
}

/// Written out, since the error of a derived one would not name the word or suggest another.
impl<'de> Deserialize<'de> for RowFlag {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let word = serde_json::Value::deserialize(input)?;
        match Caveat::deserialize(&word) {
            Ok(caveat) => Ok(Self::Caveat(caveat)),
            Err(_) => Flag::deserialize(&word)
                .map(Self::Flag)
                .map_err(de::Error::custom),
        }
    }
}
