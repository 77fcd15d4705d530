//! Reads the files that people hand to evalk, however their editor or shell saved them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE};
use globset::{Glob, GlobMatcher};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};

use crate::foundation::error::{Error, Result};

pub const MIB: usize = 1 << 20;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads a file of at most `limit` bytes (`-` is standard input). UTF-16 is converted, and other bytes stay as they are.
pub fn read_unicode(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_raw(path, limit).map(from_utf16)
}

/// Like [`read_unicode`], less any byte-order mark.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_unicode(path, limit).map(without_mark)
}

/// Like [`read_bytes`], for a file that must be valid text.
pub fn read(path: &Path, limit: usize) -> Result<String> {
    decode(read_raw(path, limit)?).map_err(|problem| Error::Unreadable {
        path: path.into(),
        problem,
    })
}

/// A file's bytes as text.
pub fn decode(bytes: Vec<u8>) -> Result<String, String> {
    String::from_utf8(without_mark(from_utf16(bytes))).map_err(|error| {
        format!(
            "line {} is not UTF-8",
            line_at(error.as_bytes(), error.utf8_error().valid_up_to())
        )
    })
}

fn from_utf16(bytes: Vec<u8>) -> Vec<u8> {
    let encoding = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        _ => return bytes,
    };
    encoding
        .decode_without_bom_handling(&bytes)
        .0
        .into_owned()
        .into_bytes()
}

fn without_mark(mut bytes: Vec<u8>) -> Vec<u8> {
    if bytes.starts_with(BYTE_ORDER_MARK) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    bytes
}

pub fn read_raw(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let unreadable = |problem: String| Error::Unreadable {
        path: path.into(),
        problem,
    };
    let too_large = || {
        unreadable(format!(
            "it is larger than the limit of {} MiB",
            limit / MIB
        ))
    };
    let file = File::open(if path == Path::new("-") {
        Path::new("/dev/stdin")
    } else {
        path
    })
    .map_err(|error| unreadable(error.to_string()))?;
    if file
        .metadata()
        .is_ok_and(|metadata| metadata.len() > limit as u64)
    {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(error.to_string()))?;
    if bytes.len() > limit {
        Err(too_large())
    } else {
        Ok(bytes)
    }
}

/// The number, from 1, of the line that holds `offset`.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text
        .iter()
        .take(offset)
        .filter(|byte| **byte == b'\n')
        .count()
}

/// Makes text from a log or a user's file safe to show on one line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let mut characters = text
        .trim()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = characters.by_ref().take(width).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The candidate that is the fewest edits away from `word`.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, candidate);
    candidates
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// An error names its line, and for an unknown key or value, the nearest known one.
pub fn from_toml<T: DeserializeOwned>(source: &str) -> Result<T, String> {
    toml::from_str(source).map_err(|error| {
        let message = suggest(error.message());
        match error.span().filter(|span| span.end > 0) {
            Some(span) => format!("line {}: {message}", line_at(source.as_bytes(), span.start)),
            None => message,
        }
    })
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`" to name the nearest of the choices.
pub fn suggest(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let noun = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    if let (Some((_, noun)), Some(word)) = (noun, quoted.next())
        && let Some(nearest) = nearest(word, quoted)
    {
        return format!(
            "unknown {noun} `{}` (did you mean `{nearest}`?)",
            one_line(word, 60)
        );
    }
    one_line(&message.replace("missing field", "missing key"), 300)
}

/// Lets `[env]` say `VLLM_USE_V1 = 1` as well as `"1"`.
pub fn scalars_as_text<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let as_text = |(name, value)| match value {
        toml::Value::String(text) => Ok((name, text)),
        toml::Value::Integer(number) => Ok((name, number.to_string())),
        _ => Err(de::Error::custom(format!(
            "the value of `{name}` needs quotes"
        ))),
    };
    BTreeMap::<String, toml::Value>::deserialize(input)?
        .into_iter()
        .map(as_text)
        .collect()
}

/// A name, which may also be read as a glob.
#[derive(Clone, Debug)]
pub struct Pattern(String, Option<GlobMatcher>);

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self(
            text.into(),
            Glob::new(text).ok().map(|glob| glob.compile_matcher()),
        )
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0 == name || self.1.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_saved(bytes: &[u8], limit: usize) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        read(file.path(), limit)
    }

    #[test]
    fn every_unicode_encoding_reads_alike() {
        let units = || "id = \"é\"".encode_utf16();
        let marked = || [0xfeff].into_iter().chain(units());
        for saved in [
            "\u{feff}id = \"é\"".as_bytes().to_vec(),
            marked().flat_map(u16::to_le_bytes).collect(),
            marked().flat_map(u16::to_be_bytes).collect(),
            units().flat_map(u16::to_le_bytes).collect(),
        ] {
            assert_eq!(read_saved(&saved, MIB).unwrap(), "id = \"é\"");
        }
    }

    #[test]
    fn other_encodings_and_huge_files_are_refused_with_the_cause() {
        assert!(
            read_saved(b"a\ncaf\xe9", MIB)
                .unwrap_err()
                .to_string()
                .ends_with("line 2 is not UTF-8")
        );
        assert!(
            read_saved(&vec![b'a'; MIB + 1], MIB)
                .unwrap_err()
                .to_string()
                .ends_with("the limit of 1 MiB")
        );
    }

    #[test]
    fn one_line_has_no_control_characters_and_fits() {
        assert_eq!(one_line(" a\n\x1b[2Jb ", 20), "a  [2Jb");
        assert_eq!(one_line("éééééé", 4), "ééé…");
    }
}
