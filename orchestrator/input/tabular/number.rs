//! Reads a number that is written as text, with either a decimal point or a decimal comma.

use std::sync::LazyLock;

use regex::Regex;

use crate::foundation::text::one_line;

/// What spreadsheets and data frames write for a number that is missing.
const MISSING: [&str; 9] = ["nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-", "–"];

/// Such as `1,234.5`.
static WITH_POINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-+]?(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?$")
        .unwrap()
});
/// Such as `1.234,5`.
static WITH_COMMA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-+]?(?:[0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]*)?(?:[eE][-+]?[0-9]+)?$")
        .unwrap()
});

/// What a file puts between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
    /// The file does not show which, so `1,234` could mean either of two numbers.
    Unknown,
}

/// What a text means under each decimal mark, where it is a number under that mark.
pub struct Readings {
    pub with_point: Option<f64>,
    pub with_comma: Option<f64>,
}

impl Readings {
    pub fn of(text: &str) -> Self {
        // Spaces and apostrophes only ever group digits. U+2212 is the typographic minus sign.
        let text = text
            .replace(|c: char| c.is_whitespace() || "'’".contains(c), "")
            .replace('\u{2212}', "-");
        Self {
            with_point: read_with_point(&text),
            with_comma: read_with_comma(&text),
        }
    }
}

fn read_with_point(text: &str) -> Option<f64> {
    if !WITH_POINT.is_match(text) {
        return None;
    }
    parse_finite(&text.replace(',', ""))
}

fn read_with_comma(text: &str) -> Option<f64> {
    if !WITH_COMMA.is_match(text) {
        return None;
    }
    parse_finite(&text.replace('.', "").replace(',', "."))
}

fn parse_finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// `None` for a number that is missing. The file's `mark` decides only for a text that reads both
/// ways. An error is worded to follow the name of a field.
pub fn read(text: &str, mark: DecimalMark) -> Result<Option<f64>, String> {
    let trimmed = text.trim();
    if trimmed.is_empty() || MISSING.contains(&trimmed.to_lowercase().as_str()) {
        return Ok(None);
    }

    let readings = Readings::of(text);
    match (readings.with_point, readings.with_comma) {
        (None, None) => Err(format!("must be a number, not {}", one_line(text, 40))),
        (Some(number), None) | (None, Some(number)) => Ok(Some(number)),
        (Some(with_point), Some(with_comma)) => match mark {
            DecimalMark::Point => Ok(Some(with_point)),
            DecimalMark::Comma => Ok(Some(with_comma)),
            DecimalMark::Unknown if with_point == with_comma => Ok(Some(with_point)),
            DecimalMark::Unknown => Err(format!(
                "is {trimmed}, which could mean {with_point} or {with_comma}; \
                 write it without separators"
            )),
        },
    }
}
