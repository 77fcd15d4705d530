//! The entries of a row's `flags` column.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::foundation::outcome::{Caveat, Flag};

/// Flags and caveats are stored apart, but a row lists them together, each by its bare name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub(crate) enum RowFlag {
    Flag(Flag),
    Caveat(Caveat),
}

impl Display for RowFlag {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Caveat(caveat) => caveat.fmt(f),
        }
    }
}

/// This is not derived, because the error of an untagged enum would neither name the unknown word
/// nor suggest another.
impl<'de> Deserialize<'de> for RowFlag {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let word = Value::deserialize(input)?;
        if let Ok(caveat) = Caveat::deserialize(&word) {
            return Ok(Self::Caveat(caveat));
        }
        let flag = Flag::deserialize(&word).map_err(de::Error::custom)?;
        Ok(Self::Flag(flag))
    }
}
