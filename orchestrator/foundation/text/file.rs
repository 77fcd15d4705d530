//! Reads the files that people hand to evalk, however their editor or shell saved them.
//!
//! Each reader does one thing more than the one before it: [`read_raw`], [`read_unicode`],
//! [`read_bytes`], [`read`].

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::line_at;
use crate::foundation::error::{Error, Result};

pub const MIB: usize = 1 << 20;
/// As UTF-8 spells it.
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads a file of at most `limit` bytes, exactly as it is. `-` is standard input.
pub fn read_raw(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_within(path, limit).map_err(|error| Error::Unreadable {
        path: path.into(),
        problem: error.to_string(),
    })
}

/// Like [`read_raw`], but converts UTF-16 to UTF-8. Any other bytes stay as they are.
pub fn read_unicode(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_raw(path, limit).map(convert_utf16)
}

/// Like [`read_unicode`], but removes a byte-order mark.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    read_unicode(path, limit).map(remove_byte_order_mark)
}

/// Like [`read_bytes`], for a file that must be valid text.
pub fn read(path: &Path, limit: usize) -> Result<String> {
    let bytes = read_raw(path, limit)?;
    decode(bytes).map_err(|problem| Error::Unreadable {
        path: path.into(),
        problem,
    })
}

/// What [`read`] makes of a file's bytes.
pub fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let bytes = remove_byte_order_mark(convert_utf16(bytes));
    String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        format!("line {line} is not UTF-8")
    })
}

fn read_within(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = if path == Path::new("-") {
        File::open("/dev/stdin")?
    } else {
        File::open(path)?
    };
    if let Ok(metadata) = file.metadata()
        && metadata.len() > limit as u64
    {
        return Err(too_large(limit));
    }

    // A pipe does not tell its size, so one byte more than the limit is asked for.
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

fn too_large(limit: usize) -> io::Error {
    let mebibytes = limit / MIB;
    io::Error::other(format!("it is larger than the limit of {mebibytes} MiB"))
}

/// A byte-order mark is converted with the rest. UTF-8 is not decoded here, because a patch may
/// hold bytes that are not valid in it.
fn convert_utf16(bytes: Vec<u8>) -> Vec<u8> {
    let encoding = encoding_of(&bytes);
    if encoding == UTF_8 {
        return bytes;
    }
    let (text, _had_errors) = encoding.decode_without_bom_handling(&bytes);
    text.into_owned().into_bytes()
}

fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    if let Some((encoding, _mark_length)) = Encoding::for_bom(bytes) {
        return encoding;
    }
    // UTF-16 without a mark shows in its first two characters: in ASCII, half of each is zero.
    match bytes {
        [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

fn remove_byte_order_mark(mut bytes: Vec<u8>) -> Vec<u8> {
    if bytes.starts_with(BYTE_ORDER_MARK) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    bytes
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
        let text = "id = \"é\"";
        let marked = format!("\u{feff}{text}");
        for saved in [
            marked.as_bytes().to_vec(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(read_saved(&saved, MIB).unwrap(), text);
        }
    }

    #[test]
    fn other_encodings_and_huge_files_are_refused_with_the_cause() {
        let latin_1 = read_saved(b"a\ncaf\xe9", MIB).unwrap_err();
        assert!(latin_1.to_string().ends_with("line 2 is not UTF-8"));

        let huge = read_saved(&vec![b'a'; MIB + 1], MIB).unwrap_err();
        assert!(huge.to_string().ends_with("the limit of 1 MiB"));
    }
}
