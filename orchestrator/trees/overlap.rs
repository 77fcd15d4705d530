//! Measures how far a sample changes the same code as the human's commit.
//!
//! The figures are reported, and no verdict depends on them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::trees::patch::{Base, Changes};
use crate::trees::reach::Targets;

/// The files and Python functions that an arm changes.
pub struct Footprint {
    files: BTreeSet<PathBuf>,
    functions: BTreeSet<String>,
}

/// The Jaccard indexes of two arms' changed files and of their changed functions.
///
/// An index is `None` if neither arm changes any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlap {
    pub file_overlap: Option<f64>,
    pub function_overlap: Option<f64>,
}

impl Footprint {
    pub fn new(parent: &impl Base, changes: &Changes) -> Self {
        Self {
            files: changes.keys().cloned().collect(),
            functions: Targets::new(parent, changes).functions().collect(),
        }
    }

    pub fn overlap(&self, other: &Self) -> Overlap {
        Overlap {
            file_overlap: jaccard(&self.files, &other.files),
            function_overlap: jaccard(&self.functions, &other.functions),
        }
    }
}

/// The size of the intersection, divided by that of the union.
fn jaccard<T: Ord>(a: &BTreeSet<T>, b: &BTreeSet<T>) -> Option<f64> {
    let in_either = a.union(b).count();
    if in_either == 0 {
        return None;
    }
    let in_both = a.intersection(b).count();
    Some(in_both as f64 / in_either as f64)
}
