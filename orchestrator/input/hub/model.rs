//! Fetches models into the Hub's usual cache, where engines find them by name.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use hf_hub::{HFRepository, RepoTypeModel};
use serde::Serialize;

use super::listing::ListedFile;
use super::model_cache::{self, Model};
use super::progress::Download;
use super::request::with_timeout;
use super::{Hub, HubResult};
use crate::foundation::digest;
use crate::foundation::error::HubError;
use crate::foundation::text::one_line;

const PARALLEL_DOWNLOADS: usize = 4;
/// Xet reports a large file in pieces of tens of megabytes, which a slow line takes minutes over.
const STALL_TIMEOUT: Duration = Duration::from_secs(300);

const SAFETENSORS: &[&str] = &[".safetensors"];
const PYTORCH_WEIGHTS: &[&str] = &[".bin", ".pt", ".pth"];
/// Weights in formats that neither engine reads by default.
const OTHER_WEIGHTS: &[&str] = &[
    ".gguf",
    ".h5",
    ".msgpack",
    ".onnx",
    ".onnx_data",
    ".ot",
    ".tflite",
    ".mlmodel",
];
/// These hold more copies of the weights, or the logs of the model's training.
const UNUSED_FOLDERS: &[&str] = &["original/", "onnx/", "coreml/", "runs/"];
const GATED_PREFIXES: &[&str] = &["meta-llama/", "google/gemma"];

/// Which of a model's files to fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Wanted {
    Everything,
    /// For an engine that makes up its weights.
    AllButWeights,
}

/// A guess from the model's name, for when the Hub cannot be asked.
pub fn is_known_to_be_gated(id: &str) -> bool {
    GATED_PREFIXES.iter().any(|prefix| id.starts_with(prefix))
}

impl Hub {
    /// The model, if evalk has fetched it before and all its files are still there.
    pub fn cached_model(&self, id: &str, wanted: Wanted) -> Option<Model> {
        let paths = self.read_manifest(id, wanted)?;
        let model = Model::find(&self.model_cache, id)?;
        let is_complete = paths.iter().all(|path| model.has(path));
        is_complete.then_some(model)
    }

    /// Downloads those of the model's files that the cache lacks.
    pub async fn fetch_model(&self, id: &str, wanted: Wanted) -> HubResult<Model> {
        let repo = self.model_repository(id);
        let files = match self.list(&repo).await {
            Ok(files) => needed_files(files, wanted),
            Err(HubError::Unreachable(why)) => return self.model_without_hub(id, wanted, why),
            Err(error) => return Err(error),
        };

        let _lock = model_cache::lock(&self.model_cache, id).await?;
        self.write_manifest(id, wanted, &files)?;
        let download = Download::of_listed_files(&format!("the model {id}"), &files);
        stream::iter(&files)
            .map(|file| self.fetch_model_file(&repo, file, &download))
            .buffer_unordered(PARALLEL_DOWNLOADS)
            .try_collect::<()>()
            .await?;

        self.cached_model(id, wanted).ok_or_else(|| {
            HubError::Other("its files changed during the download, or it has none".into())
        })
    }

    /// Succeeds if the token, or the lack of one, allows the model to be downloaded.
    pub async fn check_access(&self, id: &str) -> HubResult<()> {
        let repo = self.model_repository(id);
        let files = self.list(&repo).await?;

        // Anyone may read a gated model's listing, card and licence, so those would prove nothing.
        let configuration = needed_files(files, Wanted::AllButWeights)
            .into_iter()
            .find(|file| file.path.ends_with(".json"))
            .ok_or(HubError::NotFound)?;
        with_timeout(repo.get_file_metadata().filepath(configuration.path).send()).await?;
        Ok(())
    }

    /// A host without a network can have been given the model by other means. It is used unless
    /// it is known to be only a part.
    fn model_without_hub(&self, id: &str, wanted: Wanted, why: String) -> HubResult<Model> {
        tracing::info!("the Hub cannot be reached: {why}; looking for {id} in the cache");
        let Some(model) = Model::find(&self.model_cache, id) else {
            return Err(HubError::Unreachable(why));
        };

        let listed = self.read_manifest(id, wanted).unwrap_or_default();
        let mut missing = listed
            .into_iter()
            .find(|path| is_essential(path) && !model.has(path));
        if missing.is_none() && wanted == Wanted::Everything {
            missing = model.missing_shard();
        }
        match missing {
            Some(path) => Err(HubError::Unreachable(format!(
                "{why}, and the copy in the cache lacks {}",
                one_line(&path, 100)
            ))),
            None => Ok(model),
        }
    }

    async fn fetch_model_file(
        &self,
        repo: &HFRepository<RepoTypeModel>,
        file: &ListedFile,
        download: &Download,
    ) -> HubResult<()> {
        self.send_download(download, || {
            download_once(repo, file, download, STALL_TIMEOUT)
        })
        .await?;

        // The client may report no bytes for a file that the cache has already.
        download.set_bytes_of(&file.path, file.size);
        Ok(())
    }

    fn model_repository(&self, id: &str) -> HFRepository<RepoTypeModel> {
        let (owner, name) = hf_hub::split_id(id);
        self.client.model(owner, name)
    }

    fn read_manifest(&self, id: &str, wanted: Wanted) -> Option<Vec<String>> {
        let manifest = fs::read(self.manifest_path(id, wanted)).ok()?;
        serde_json::from_slice(&manifest).ok()
    }

    fn write_manifest(&self, id: &str, wanted: Wanted, files: &[ListedFile]) -> HubResult<()> {
        let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
        let manifest = serde_json::to_vec(&paths).expect("plain data");
        Ok(fs::write(self.manifest_path(id, wanted), manifest)?)
    }

    /// The file in which evalk lists a model's files before it downloads them.
    fn manifest_path(&self, id: &str, wanted: Wanted) -> PathBuf {
        let name = digest::key(&(id, wanted));
        self.folder.join(name).with_extension("json")
    }
}

pub(super) async fn download_once(
    repo: &HFRepository<RepoTypeModel>,
    file: &ListedFile,
    download: &Download,
    stall_timeout: Duration,
) -> HubResult<()> {
    let request = repo
        .download_file()
        .filename(&file.path)
        .progress(download.clone());
    tokio::select! {
        result = request.send() => result?,
        () = download.until_stalled(stall_timeout) => {
            return Err(HubError::Unreachable("the download stands still".into()));
        }
    };
    Ok(())
}

/// Many repositories hold their weights in several formats. PyTorch's own are kept only if there
/// are no safetensors.
fn needed_files(mut files: Vec<ListedFile>, wanted: Wanted) -> Vec<ListedFile> {
    files.retain(|file| !is_never_needed(&file.path));

    let has_safetensors = files
        .iter()
        .any(|file| ends_with_any(&file.path, SAFETENSORS));
    if has_safetensors || wanted == Wanted::AllButWeights {
        files.retain(|file| !ends_with_any(&file.path, PYTORCH_WEIGHTS));
    }
    if wanted == Wanted::AllButWeights {
        files.retain(|file| !ends_with_any(&file.path, SAFETENSORS));
    }
    files
}

/// Weights, settings and tokenizers. A copy by other means may well leave out a README or a
/// licence.
fn is_essential(path: &str) -> bool {
    ends_with_any(path, SAFETENSORS)
        || ends_with_any(path, PYTORCH_WEIGHTS)
        || ends_with_any(path, &[".json", ".model"])
}

fn is_never_needed(path: &str) -> bool {
    let is_in_unused_folder = UNUSED_FOLDERS.iter().any(|folder| path.starts_with(folder));
    let leaves_the_cache = path.split('/').any(|name| name == "..");
    is_in_unused_folder || leaves_the_cache || ends_with_any(path, OTHER_WEIGHTS)
}

fn ends_with_any(path: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.ends_with(ending))
}
