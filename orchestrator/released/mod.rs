//! Adapters that keep the first release's library working. Nothing else in evalk uses this folder.
//!
//! [`paths`] lists every module and name that the release offered. Its structs' fields and its
//! enums' variants are public, so those types cannot grow, and its traits cannot change. Where one
//! had to, the working type is a new, private one, and the released type is an adapter here.
//! `tests/released_library` uses every released item.

pub mod dataset;
mod executor;
mod methods;
pub mod paths;
pub mod report;
mod row;
mod schedule;
mod summary;
pub mod sweep;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Converts between a released type and its working one, which has only optional fields besides.
fn convert<T: DeserializeOwned>(value: &impl Serialize) -> T {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .expect("both have the released fields")
}
