//! A model's folder in the Hub's usual cache, which other evalk processes and other tools share.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::foundation::activity::Activity;
use crate::foundation::file_lock;

/// Each format of weights, as its single file. If it is split, `NAME.index.json` lists the shards.
const WEIGHT_FILES: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];

#[derive(Deserialize)]
struct WeightIndex {
    /// The shard that holds each tensor.
    weight_map: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Model {
    /// Its folder in the cache.
    pub folder: PathBuf,
    pub revision: String,
}

impl Model {
    /// The model as the cache has it, which may lack some of its files.
    pub(super) fn find(cache: &Path, id: &str) -> Option<Self> {
        let revision = fs::read_to_string(cache.join(folder_name(id)).join("refs/main")).ok()?;
        let model = Self::at(cache, id, revision.trim());
        model.snapshot().is_dir().then_some(model)
    }

    /// Where a cache would have the model, whether or not it does.
    pub(crate) fn at(cache: &Path, id: &str, revision: &str) -> Self {
        Self {
            folder: cache.join(folder_name(id)),
            revision: revision.into(),
        }
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.snapshot().join(path).exists()
    }

    /// A shard that the model's own index names, and the cache lacks. It is `None` if the weights
    /// are whole in any one format.
    pub(super) fn missing_shard(&self) -> Option<String> {
        let mut first_missing = None;
        for name in WEIGHT_FILES {
            if self.has(name) {
                return None;
            }
            if let Some(index) = self.read_index(name) {
                let missing = index
                    .weight_map
                    .into_values()
                    .find(|shard| !self.has(shard))?;
                first_missing.get_or_insert(missing);
            }
        }
        first_missing
    }

    fn read_index(&self, name: &str) -> Option<WeightIndex> {
        let json = fs::read(self.snapshot().join(format!("{name}.index.json"))).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// The folder of its revision's files, from the root of the cache.
    pub(crate) fn snapshot_in_cache(&self) -> PathBuf {
        let name = self.folder.file_name().unwrap_or_default();
        Path::new(name).join("snapshots").join(&self.revision)
    }

    /// The folder that holds the files of its revision.
    pub(crate) fn snapshot(&self) -> PathBuf {
        self.folder.join("snapshots").join(&self.revision)
    }
}

/// Waits until no other task is downloading the model, and keeps them off until the file is
/// dropped.
///
/// The client has a lock for each file, but gives up on it after ten seconds.
pub async fn lock(cache: &Path, id: &str) -> io::Result<File> {
    let folder = cache.join(".locks").join(folder_name(id));
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("evalk.lock"))?;

    if !file_lock::try_take(&lock) {
        let _waiting =
            Activity::begin(&format!("waiting for another task to fetch the model {id}"));
        file_lock::take(&lock).await;
    }
    Ok(lock)
}

fn folder_name(id: &str) -> String {
    format!("models--{}", id.replace('/', "--"))
}
