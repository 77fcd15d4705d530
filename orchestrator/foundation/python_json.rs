//! Python's `json` module writes two things that JSON does not allow.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Strings are matched so that words inside them are passed over.
static STRING_OR_NON_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"("(?:[^"\\\n]|\\.)*")|-?Infinity|NaN"#).unwrap());
/// Whole pairs and other escapes are matched for the same reason.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\udc([89a-f][0-9a-f])|\\.").unwrap()
});

/// The bytes 0x80 to 0xff travel through a string as the unassigned characters from here on.
const RAW_BYTES: u32 = 0xe_ff00;

/// Turns `NaN` and `Infinity` into null, and makes the lone surrogates of `errors="surrogateescape"` readable.
pub fn strict(text: &str) -> Cow<'_, str> {
    let mend_escape = |found: &Captures| {
        let byte = found
            .get(1)
            .and_then(|hex| u32::from_str_radix(hex.as_str(), 16).ok());
        byte.and_then(|byte| char::from_u32(RAW_BYTES + byte))
            .map_or_else(|| found[0].to_owned(), String::from)
    };
    STRING_OR_NON_NUMBER.replace_all(text, |found: &Captures| match found.get(1) {
        Some(string) => ESCAPE
            .replace_all(string.as_str(), mend_escape)
            .into_owned(),
        None => "null".into(),
    })
}

/// The bytes that a string stood for before Python escaped it.
pub fn bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).wrapping_sub(RAW_BYTES) {
            byte @ 0x80..=0xff => bytes.push(byte as u8),
            _ => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_bytes_come_back_and_the_rest_is_left_alone() {
        let written = r#"[NaN, -Infinity, "NaN caf\udce9 \ud83d\udc80 \\udce9"]"#;
        let (a, b, text): (Option<f64>, Option<f64>, String) =
            serde_json::from_str(&strict(written)).unwrap();
        assert_eq!((a, b), (None, None));
        assert_eq!(
            bytes(&text),
            [b"NaN caf\xe9 ", "\u{1f480}".as_bytes(), br" \udce9"].concat()
        );
    }
}
