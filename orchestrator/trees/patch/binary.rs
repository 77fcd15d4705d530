//! Reads and applies the hunks of `git diff --binary`.
//!
//! Such a hunk holds the whole new file, or a delta against the old one. Either is deflated, and
//! then written in base 85.

use std::io::Read;
use std::ops::Range;

use flate2::read::ZlibDecoder;

use super::SIZE_LIMIT;
use super::line::{self, Unread, advance, bare};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const CORRUPT: &str = "its binary hunk is corrupt or too large";
const HIGH_BIT: u8 = 0x80;

pub struct BinaryPatch {
    form: Form,
    inflated_size: usize,
    deflated: Vec<u8>,
}

enum Form {
    WholeFile,
    Delta,
}

impl BinaryPatch {
    /// The first of `unread` is the line "GIT binary patch".
    pub fn read(unread: &mut Unread) -> Result<Self, &'static str> {
        advance(unread, 1);
        let forward = read_hunk(unread).ok_or(CORRUPT)?;
        // Git also writes the hunk that undoes it, which is passed over.
        read_hunk(unread);
        Ok(forward)
    }

    /// The new contents of the file.
    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>, &'static str> {
        let data = self.inflate().ok_or(CORRUPT)?;
        match self.form {
            Form::WholeFile => Ok(data),
            Form::Delta => apply_delta(old, &data).ok_or(CORRUPT),
        }
    }

    fn inflate(&self) -> Option<Vec<u8>> {
        // One byte more than the stated size shows that it is wrong, without inflating the rest.
        let limit = self.inflated_size as u64 + 1;
        let mut decoder = ZlibDecoder::new(&self.deflated[..]).take(limit);
        let mut data = Vec::new();
        decoder.read_to_end(&mut data).ok()?;
        (data.len() == self.inflated_size).then_some(data)
    }
}

/// Reads `literal SIZE` or `delta SIZE`, the lines of data, and the empty line that ends them.
fn read_hunk(unread: &mut Unread) -> Option<BinaryPatch> {
    let header = str::from_utf8(bare(unread.first()?)).ok()?;
    let (form, size) = header.split_once(' ')?;
    let form = match form {
        "literal" => Form::WholeFile,
        "delta" => Form::Delta,
        _ => return None,
    };
    let inflated_size = size.parse().ok()?;
    if inflated_size > SIZE_LIMIT {
        return None;
    }
    advance(unread, 1);

    let mut deflated = Vec::new();
    while let Some(line) = unread.first()
        && let Some(bytes) = decode_line(bare(line))
    {
        deflated.extend(bytes);
        advance(unread, 1);
    }
    if unread.first().is_some_and(|next| line::is_empty(next)) {
        advance(unread, 1);
    }
    Some(BinaryPatch {
        form,
        inflated_size,
        deflated,
    })
}

/// A line starts with a letter for its number of bytes. After it, five digits give four bytes.
fn decode_line(line: &[u8]) -> Option<Vec<u8>> {
    let (&letter, digits) = line.split_first()?;
    let length = match letter {
        b'A'..=b'Z' => usize::from(letter - b'A') + 1,
        b'a'..=b'z' => usize::from(letter - b'a') + 27,
        _ => return None,
    };
    if digits.len() != length.div_ceil(4) * 5 {
        return None;
    }

    let mut bytes = Vec::new();
    for group in digits.chunks(5) {
        bytes.extend(decode_group(group)?.to_be_bytes());
    }
    bytes.truncate(length);
    Some(bytes)
}

fn decode_group(digits: &[u8]) -> Option<u32> {
    let mut word: u32 = 0;
    for digit in digits {
        let value = DIGITS.iter().position(|known| known == digit)?;
        word = word.checked_mul(85)?.checked_add(value as u32)?;
    }
    Some(word)
}

/// The format is "Deltified representation" in gitformat-pack(5).
fn apply_delta(old: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let old_size = read_size(&mut delta)?;
    let new_size = read_size(&mut delta)?;
    if old_size != old.len() || new_size > SIZE_LIMIT {
        return None;
    }

    let mut new = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        // An instruction inserts that many of the delta's bytes, or copies from the old file.
        let bytes = if instruction & HIGH_BIT == 0 {
            delta.split_off(..usize::from(instruction))?
        } else {
            old.get(read_copied_range(instruction, &mut delta)?)?
        };
        new.extend_from_slice(bytes);
        if new.len() > new_size {
            return None;
        }
    }
    (new.len() == new_size).then_some(new)
}

/// The instruction's low bits say which bytes of a four-byte offset and a three-byte length follow.
fn read_copied_range(instruction: u8, delta: &mut &[u8]) -> Option<Range<usize>> {
    let offset = read_operand(instruction, 4, delta)?;
    let length = match read_operand(instruction >> 4, 3, delta)? {
        0 => 0x10000,
        length => length,
    };
    Some(offset..offset + length)
}

/// Reads a little-endian number of `width` bytes. A byte whose bit in `present` is clear is 0.
fn read_operand(present: u8, width: usize, delta: &mut &[u8]) -> Option<usize> {
    let mut operand = 0;
    for byte in 0..width {
        if present & (1 << byte) != 0 {
            operand |= usize::from(*delta.split_off_first()?) << (8 * byte);
        }
    }
    Some(operand)
}

/// Reads a number of seven bits a byte, lowest first. The high bit says that more follow.
fn read_size(delta: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..56).step_by(7) {
        let byte = delta.split_off_first()?;
        size |= usize::from(byte & !HIGH_BIT) << shift;
        if byte & HIGH_BIT == 0 {
            return Some(size);
        }
    }
    None
}
