//! Keeps a spreadsheet from running a cell's text as a formula.

/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\n'];

/// Puts an apostrophe before text that looks like a formula.
pub fn escape(text: &str) -> String {
    if looks_like_formula(text) {
        format!("'{text}")
    } else {
        text.into()
    }
}

/// Undoes [`escape`].
pub fn unescape(cell: &str) -> &str {
    match cell.strip_prefix('\'') {
        Some(text) if looks_like_formula(text) => text,
        _ => cell,
    }
}

/// Apostrophes are skipped so that the text `'=1` is escaped too, and reads back with its own.
fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches(['\'', ' '])
        .starts_with(FORMULA_STARTS)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn an_escaped_cell_is_no_formula_and_reads_back(text in "['=+@ \ta-]{1,4}") {
            let cell = escape(&text);
            prop_assert!(!cell.trim_start_matches(' ').starts_with(FORMULA_STARTS));
            prop_assert_eq!(unescape(&cell), text);
        }
    }
}
