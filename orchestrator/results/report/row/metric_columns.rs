//! Writes a map of metrics as one column for each metric, and reads it back.
//!
//! These are for serde's `serialize_with` and `deserialize_with`, on a flattened field.

use serde::{Deserialize, Deserializer, Serializer};
use serde_json::Map;
use strum::VariantArray;

use crate::foundation::metric::{Metric, Metrics};

/// A metric that was not measured is written as null, so that every row has the same columns.
pub fn as_columns<S: Serializer>(metrics: &Metrics, serializer: S) -> Result<S::Ok, S::Error> {
    let columns = Metric::VARIANTS
        .iter()
        .map(|metric| (metric, metrics.get(metric)));
    serializer.collect_map(columns)
}

/// Serde offers a flattened field other columns too, so those that name no metric are skipped.
pub fn from_columns<'de, D: Deserializer<'de>>(input: D) -> Result<Metrics, D::Error> {
    let mut metrics = Metrics::new();
    for (name, value) in Map::deserialize(input)? {
        if let Ok(metric) = name.parse()
            && let Some(value) = value.as_f64()
        {
            metrics.insert(metric, value);
        }
    }
    Ok(metrics)
}
