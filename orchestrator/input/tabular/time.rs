//! Reads the many spellings of a point in time. One with no zone is in UTC.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::rfc2822;
use jiff::tz::TimeZone;
use regex::Regex;

use crate::foundation::clock;

/// A spreadsheet counts days from the end of 1899, which is this many before 1970.
const SPREADSHEET_EPOCH_DAYS: f64 = 25_569.0;
const MICROSECONDS_IN_A_DAY: f64 = 86_400e6;
/// From 1998 to 2128, in microseconds since 1970.
const PLAUSIBLE_MICROSECONDS: Range<f64> = 9e14..5e15;

/// What is tried after ISO 8601: each of these dates, followed by each of these times of day.
const DATE_FORMATS: [&str; 6] = [
    "%Y-%m-%d",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%b %d, %Y",
];
const TIME_FORMATS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];

/// Such as `2026/3/27`.
static YEAR_FIRST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})").unwrap());
/// Such as `27.03.2026` or `3/27/2026`. Group 2 is the separator.
static YEAR_LAST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]([0-9]{4})\b").unwrap());
/// The zones that ISO 8601 does not allow: `UTC` or `GMT`, and an offset (group 1) after a space.
static LOOSE_ZONE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?: ?(?:UTC|GMT)| ([-+][0-9]{2}:?[0-9]{2}))$").unwrap());

/// The time as the published results write it. An error is worded to follow "which".
pub fn read(text: &str) -> Result<String, &'static str> {
    let time = parse(text)?;

    // Python leaves out a fraction of 0. A time that it wrote so is in form already, and stays.
    if text == time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string() {
        return Ok(text.into());
    }
    Ok(clock::written(time))
}

fn parse(text: &str) -> Result<Timestamp, &'static str> {
    let is_compact_date = text.len() == "20260327".len() && !text.contains('.');
    let time = if !is_compact_date && let Ok(number) = text.parse() {
        from_number(number)
    } else if let Ok(time) = rfc2822::DateTimeParser::new().parse_timestamp(text) {
        Some(time)
    } else {
        from_calendar(&with_iso_date(text)?)
    };
    time.ok_or("is not a date")
}

/// The number is a spreadsheet's days, or else seconds, milliseconds, microseconds or nanoseconds
/// since 1970. At most one of these gives a plausible date.
fn from_number(number: f64) -> Option<Timestamp> {
    let readings = [
        (number - SPREADSHEET_EPOCH_DAYS) * MICROSECONDS_IN_A_DAY,
        number * 1e6,
        number * 1e3,
        number,
        number / 1e3,
    ];
    let microseconds = readings
        .into_iter()
        .find(|reading| PLAUSIBLE_MICROSECONDS.contains(reading))?;
    Timestamp::from_microsecond(microseconds.round() as i64).ok()
}

/// Rewrites a date in digits at the start of the text as `YYYY-MM-DD`, and keeps the rest.
fn with_iso_date(text: &str) -> Result<String, &'static str> {
    if let Some(found) = YEAR_FIRST.captures(text) {
        let (date, [year, month, day]) = found.extract();
        return Ok(iso_date(year, month, day) + &text[date.len()..]);
    }
    let Some(found) = YEAR_LAST.captures(text) else {
        return Ok(text.into());
    };

    let (date, [first, separator, second, year]) = found.extract();
    let first_number: u8 = first.parse().unwrap_or(0);
    let second_number: u8 = second.parse().unwrap_or(0);
    // Those who write a date with dots put the day first.
    let iso = if first_number > 12 || first_number == second_number || separator == "." {
        iso_date(year, second, first)
    } else if second_number > 12 {
        iso_date(year, first, second)
    } else {
        return Err("could have its day or its month first");
    };
    Ok(iso + &text[date.len()..])
}

fn iso_date(year: &str, month: &str, day: &str) -> String {
    format!("{year}-{month:0>2}-{day:0>2}")
}

/// Reads a date, with or without a time of day and a zone.
fn from_calendar(text: &str) -> Option<Timestamp> {
    let text = LOOSE_ZONE.replace(text, "$1");
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    TimeZone::UTC.to_timestamp(without_zone(&text)?).ok()
}

fn without_zone(text: &str) -> Option<DateTime> {
    if let Ok(iso) = text.parse() {
        return Some(iso);
    }
    for date in DATE_FORMATS {
        for time in TIME_FORMATS {
            if let Ok(parsed) = DateTime::strptime(format!("{date}{time}"), text) {
                return Some(parsed);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn every_spelling_gives_the_same_time_or_says_why_not() {
        for text in [
            "2026-03-27T14:05:00Z",
            "2026-03-27 15:05:00 +0100",
            "2026-03-27 14:05:00 UTC",
            "2026/3/27 14:05",
            "3/27/2026 2:05 PM",
            "27.03.2026 14:05:00",
            "27 March 2026 14:05",
            "Mar 27, 2026 2:05:00 PM",
            "Fri, 27 Mar 2026 14:05:00 GMT",
            "1774620300",
            "1774620300000",
        ] {
            assert_eq!(
                read(text).as_deref(),
                Ok("2026-03-27T14:05:00.000000+00:00"),
                "{text}"
            );
        }
        assert_eq!(
            read("46108.5").as_deref(),
            Ok("2026-03-27T12:00:00.000000+00:00")
        );
        assert_eq!(
            read("3/4/2026"),
            Err("could have its day or its month first")
        );
        assert_eq!(read("soon"), Err("is not a date"));
    }
}
