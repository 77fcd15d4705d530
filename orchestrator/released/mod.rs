//! Adapters that keep the first release's library working.
//!
//! That release made most of its structs' fields and its enums' variants public, so those types cannot grow. Where one had
//! to, the working type is a new, private one, and the released type lives on here with its released path. Nothing else
//! in evalk uses this folder. `tests/released_library` uses every released item.

pub mod dataset;
mod methods;
pub mod paths;
pub mod report;
mod row;
mod summary;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Between a released type and its working one, which has the same fields and some optional ones more.
fn convert<T: DeserializeOwned>(value: &impl Serialize) -> T {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .expect("both have the released fields")
}
