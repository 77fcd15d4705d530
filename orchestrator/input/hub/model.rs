//! Fetches models into the Hub's usual cache, where engines find them by name.

use std::fs;
use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::{Hub, HubError, HubResult, list, model_cache, unless_silent, with_retries};
use crate::foundation::digest;

const PARALLEL_DOWNLOADS: usize = 4;
const WEIGHTS: &[&str] = &[".safetensors", ".bin", ".pt", ".pth"];
/// Weights in formats that neither engine reads by default.
const OTHER_FORMATS: &[&str] = &[
    ".gguf",
    ".h5",
    ".msgpack",
    ".onnx",
    ".onnx_data",
    ".ot",
    ".tflite",
    ".mlmodel",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Wanted {
    Everything,
    /// For an engine that makes up its weights.
    AllButWeights,
}

#[derive(Clone, Debug)]
pub struct Model {
    /// Its folder in the cache.
    pub folder: PathBuf,
    pub revision: String,
}

/// For when the Hub cannot be asked.
pub fn is_known_to_be_gated(id: &str) -> bool {
    ["meta-llama/", "google/gemma"]
        .iter()
        .any(|prefix| id.starts_with(prefix))
}

impl Hub {
    /// The model, if it was fetched before and all its files are still there.
    pub fn cached_model(&self, id: &str, wanted: Wanted) -> Option<Model> {
        let files: Vec<String> =
            serde_json::from_slice(&fs::read(self.manifest(id, wanted)).ok()?).ok()?;
        let (model, snapshot) = in_cache(id)?;
        files
            .iter()
            .all(|file| snapshot.join(file).exists())
            .then_some(model)
    }

    pub async fn fetch_model(&self, id: &str, wanted: Wanted) -> HubResult<Model> {
        let (owner, name) = hf_hub::split_id(id);
        let repo = self.client.model(owner, name);
        let files = match list(&repo).await {
            Ok(files) => needed(files.into_iter().map(|file| file.path).collect(), wanted),
            // A host without a network can still have been given the model by other means.
            Err(unreachable @ HubError::Unreachable(_)) => {
                return in_cache(id).map(|(model, _)| model).ok_or(unreachable);
            }
            Err(error) => return Err(error),
        };
        let download = async |file: &String| {
            with_retries(async || Ok(repo.download_file().filename(file).send().await.map(drop)?))
                .await
        };
        stream::iter(&files)
            .map(download)
            .buffer_unordered(PARALLEL_DOWNLOADS)
            .try_collect::<()>()
            .await?;
        fs::write(
            self.manifest(id, wanted),
            serde_json::to_vec(&files).expect("plain data"),
        )?;
        self.cached_model(id, wanted).ok_or_else(|| {
            HubError::Other("its files changed during the download, or it has none".into())
        })
    }

    /// Whether the token, or the lack of one, allows the model to be downloaded.
    pub async fn check_access(&self, id: &str) -> HubResult<()> {
        let (owner, name) = hf_hub::split_id(id);
        let repo = self.client.model(owner, name);
        // The listing, the card and the licence of a gated model are open to all.
        let files = needed(
            list(&repo)
                .await?
                .into_iter()
                .map(|file| file.path)
                .collect(),
            Wanted::AllButWeights,
        );
        let file = files
            .into_iter()
            .find(|file| file.ends_with(".json"))
            .ok_or(HubError::NotFound)?;
        unless_silent(repo.get_file_metadata().filepath(file).send())
            .await
            .map(drop)
    }

    fn manifest(&self, id: &str, wanted: Wanted) -> PathBuf {
        self.folder
            .join(digest::key(&(id, wanted)))
            .with_extension("json")
    }
}

/// The model as the cache has it, and the folder of its files.
fn in_cache(id: &str) -> Option<(Model, PathBuf)> {
    let folder = model_cache().join(format!("models--{}", id.replace('/', "--")));
    let revision = fs::read_to_string(folder.join("refs/main"))
        .ok()?
        .trim()
        .to_owned();
    let snapshot = folder.join("snapshots").join(&revision);
    snapshot
        .is_dir()
        .then_some((Model { folder, revision }, snapshot))
}

/// Many repositories hold their weights several times over.
fn needed(mut files: Vec<String>, wanted: Wanted) -> Vec<String> {
    let ends = |file: &str, endings: &[&str]| endings.iter().any(|ending| file.ends_with(ending));
    let is_elsewhere = |file: &str| {
        ["original/", "onnx/", "coreml/", "runs/"]
            .iter()
            .any(|folder| file.starts_with(folder))
    };
    files.retain(|file| {
        !is_elsewhere(file)
            && !ends(file, OTHER_FORMATS)
            && !file.split('/').any(|name| name == "..")
    });
    let unwanted = match wanted {
        Wanted::AllButWeights => WEIGHTS,
        Wanted::Everything if files.iter().any(|file| ends(file, &WEIGHTS[..1])) => &WEIGHTS[1..],
        Wanted::Everything => &[],
    };
    files.retain(|file| !ends(file, unwanted));
    files
}
