//! The hunks of `git diff --binary`: deflated, in base 85, and either the whole file or a delta against the old one.

use std::io::Read;

use flate2::read::ZlibDecoder;

use super::{Rest, SIZE_LIMIT, bare};

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const CORRUPT: &str = "its binary hunk is corrupt or too large";

pub struct BinaryPatch {
    is_delta: bool,
    size: usize,
    deflated: Vec<u8>,
}

impl BinaryPatch {
    pub fn read(rest: &mut Rest) -> Result<Self, &'static str> {
        *rest = &rest[1..];
        let forward = read_block(rest).ok_or(CORRUPT)?;
        // The hunk that undoes it.
        read_block(rest);
        Ok(forward)
    }

    pub fn apply(&self, old: &[u8]) -> Result<Vec<u8>, &'static str> {
        let mut data = Vec::new();
        let inflated = ZlibDecoder::new(&self.deflated[..])
            .take(self.size as u64 + 1)
            .read_to_end(&mut data);
        match inflated.ok().filter(|size| *size == self.size) {
            Some(_) if self.is_delta => apply_delta(old, &data).ok_or(CORRUPT),
            Some(_) => Ok(data),
            None => Err(CORRUPT),
        }
    }
}

fn read_block(rest: &mut Rest) -> Option<BinaryPatch> {
    let (form, size) = str::from_utf8(bare(rest.first()?)).ok()?.split_once(' ')?;
    let size = size
        .parse()
        .ok()
        .filter(|size| matches!(form, "literal" | "delta") && *size <= SIZE_LIMIT)?;
    let lines: Vec<_> = rest[1..]
        .iter()
        .map_while(|line| decode_line(bare(line)))
        .collect();
    *rest = &rest[1 + lines.len()..];
    if rest.first().is_some_and(|line| bare(line).is_empty()) {
        *rest = &rest[1..];
    }
    Some(BinaryPatch {
        is_delta: form == "delta",
        size,
        deflated: lines.concat(),
    })
}

/// A letter gives the number of bytes, and then five digits give four of them.
fn decode_line(line: &[u8]) -> Option<Vec<u8>> {
    let value = |digit: &u8| DIGITS.iter().position(|known| known == digit);
    let (letter, digits) = line
        .split_first()
        .filter(|(letter, _)| letter.is_ascii_alphabetic())?;
    let length = value(letter)? - 9;
    if digits.len() != length.div_ceil(4) * 5 {
        return None;
    }
    let mut bytes = Vec::new();
    for group in digits.chunks(5) {
        let word = group.iter().try_fold(0u32, |word, digit| {
            word.checked_mul(85)?.checked_add(value(digit)? as u32)
        })?;
        bytes.extend(word.to_be_bytes());
    }
    bytes.truncate(length);
    Some(bytes)
}

/// The format is "Deltified representation" in gitformat-pack(5).
fn apply_delta(old: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let (old_size, new_size) = (read_size(&mut delta)?, read_size(&mut delta)?);
    if old_size != old.len() || new_size > SIZE_LIMIT {
        return None;
    }
    let mut new = Vec::new();
    while let Some(instruction) = delta
        .split_off_first()
        .copied()
        .filter(|_| new.len() <= new_size)
    {
        if instruction & 0x80 == 0 {
            new.extend(delta.split_off(..usize::from(instruction))?);
            continue;
        }
        // Seven flags say which bytes of a four-byte offset and a three-byte length follow.
        let mut operands = 0;
        for byte in (0..7).filter(|byte| instruction >> byte & 1 == 1) {
            operands |= usize::from(*delta.split_off_first()?) << (8 * byte);
        }
        let (offset, length) = (operands & 0xffff_ffff, operands >> 32);
        new.extend(old.get(offset..offset + if length == 0 { 0x10000 } else { length })?);
    }
    (new.len() == new_size).then_some(new)
}

fn read_size(delta: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..56).step_by(7) {
        let byte = delta.split_off_first()?;
        size |= usize::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}
