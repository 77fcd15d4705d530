//! Points in time, as they are stored.

use std::time::{Duration, SystemTime};

/// The time of the parent's files in every image: 2000-01-01. An arm's changes get the present time, so neither make
/// nor Python takes what was made from the parent for up to date.
pub const LONG_AGO_S: u64 = 946_684_800;

pub fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(LONG_AGO_S)
}

pub fn now() -> String {
    written(jiff::Timestamp::now())
}

/// In UTC, as the published results write it.
pub fn written(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}
