//! How far a sample changes the same code as the human's commit. It informs, and changes no verdict.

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

/// Each is what both change over what either does, and `None` if neither changes any.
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

fn jaccard<T: Ord>(a: &BTreeSet<T>, b: &BTreeSet<T>) -> Option<f64> {
    let either = a.union(b).count();
    (either > 0).then(|| a.intersection(b).count() as f64 / either as f64)
}
