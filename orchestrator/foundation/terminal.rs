//! Turns what a command printed for a terminal into plain text.

use std::sync::LazyLock;

use regex::Regex;

static ESCAPE_SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));

/// The output as text, without its colours and cursor movements.
pub fn without_escapes(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    ESCAPE_SEQUENCE.replace_all(&text, "").into_owned()
}

/// One line of output, with nothing left in it that could control the user's terminal.
pub fn printable(line: &[u8]) -> String {
    without_escapes(line).replace(char::is_control, " ")
}
