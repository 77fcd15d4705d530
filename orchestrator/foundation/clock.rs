//! Points in time, as they are stored.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

/// The modification time of the parent's files in every image: 2000-01-01, in seconds since 1970.
///
/// An arm's changed files get the present time. So make and Python both see that whatever was built
/// from the parent's version of them is out of date.
pub const LONG_AGO_S: u64 = 946_684_800;

/// [`LONG_AGO_S`] as a file's time.
pub fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(LONG_AGO_S)
}

/// The present time, as [`written`] spells it.
pub fn now() -> String {
    written(Timestamp::now())
}

/// A time in UTC, spelt as in the published results: `2026-03-27T14:05:00.000000+00:00`.
pub fn written(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}
