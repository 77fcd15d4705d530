//! The many spellings of a point in time. One with no zone is in UTC.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;
use regex::Regex;

/// A spreadsheet counts days from the end of 1899, which is this many before 1970.
const SPREADSHEET_EPOCH_DAYS: f64 = 25_569.0;

static YEAR_LAST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]([0-9]{4})\b").unwrap());
static YEAR_FIRST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})").unwrap());
static SPACED_ZONE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?: ?(?:UTC|GMT)| ([-+][0-9]{2}:?[0-9]{2}))$").unwrap());

pub fn read(text: &str) -> Result<String, &'static str> {
    let found = match text.parse::<f64>() {
        Ok(number) if text.len() != "20260327".len() || text.contains('.') => counted(number),
        _ => rfc2822::DateTimeParser::new()
            .parse_timestamp(text)
            .ok()
            .or(written(&year_first(text)?)),
    };
    let time = found.ok_or("is not a date")?;
    // Python leaves out a fraction of 0, and a value that is already in form stays as it is.
    Ok(
        if text == time.strftime("%Y-%m-%dT%H:%M:%S+00:00").to_string() {
            text.into()
        } else {
            crate::foundation::clock::written(time)
        },
    )
}

/// Days as in a spreadsheet, or seconds or a fraction of them since 1970: only one of these gives a recent date.
fn counted(number: f64) -> Option<Timestamp> {
    let readings = [
        (number - SPREADSHEET_EPOCH_DAYS) * 86_400e6,
        number * 1e6,
        number * 1e3,
        number,
        number / 1e3,
    ];
    let microseconds = readings
        .into_iter()
        .find(|microseconds| (9e14..5e15).contains(microseconds))?;
    Timestamp::from_microsecond(microseconds.round() as i64).ok()
}

fn year_first(text: &str) -> Result<String, &'static str> {
    let iso = |year: &str, month: &str, day: &str, found: &regex::Captures| {
        format!("{year}-{month:0>2}-{day:0>2}{}", &text[found[0].len()..])
    };
    if let Some(found) = YEAR_FIRST.captures(text) {
        return Ok(iso(&found[1], &found[2], &found[3], &found));
    }
    let Some(found) = YEAR_LAST.captures(text) else {
        return Ok(text.into());
    };
    let [first, second] = [1, 3].map(|at| found[at].parse::<u8>().unwrap_or(0));
    match () {
        () if first > 12 || first == second || &found[2] == "." => {
            Ok(iso(&found[4], &found[3], &found[1], &found))
        }
        () if second > 12 => Ok(iso(&found[4], &found[1], &found[3], &found)),
        () => Err("could have its day or its month first"),
    }
}

fn written(text: &str) -> Option<Timestamp> {
    let text = SPACED_ZONE.replace(text, "$1");
    let dates = [
        "%Y-%m-%d",
        "%d %B %Y",
        "%d %b %Y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%b %d, %Y",
    ];
    let clocks = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];
    let formats = dates
        .iter()
        .flat_map(|date| clocks.map(|clock| format!("{date}{clock}")));
    let spelt = || {
        formats
            .clone()
            .find_map(|format| strtime::parse(format, &*text).ok()?.to_datetime().ok())
    };
    text.parse().ok().or_else(|| {
        TimeZone::UTC
            .to_timestamp(text.parse::<DateTime>().ok().or_else(spelt)?)
            .ok()
    })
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
