//! Downloads from data sets: one file of a task's, or local copies of Parquet files.

use std::fs;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt, stream};
use hf_hub::{HFRepository, RepoTypeDataset};

use super::listing::ListedFile;
use super::progress::Download;
use super::{Hub, HubResult};
use crate::foundation::digest;
use crate::foundation::error::HubError;
use crate::foundation::event::{Event, Listener};

pub const DATASET_SCHEME: &str = "hf://datasets/";

const PARALLEL_DOWNLOADS: usize = 16;

/// The owner and the name in `OWNER/NAME`, if both are valid.
pub fn split_dataset(id: &str) -> Option<(&str, &str)> {
    id.trim_end_matches('/')
        .split_once('/')
        .filter(|(owner, name)| is_valid_name(owner) && is_valid_name(name))
}

fn is_valid_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl Hub {
    /// Saves one file of a data set, given as `OWNER/NAME/PATH`.
    pub async fn download(&self, source: &str, to: &Path) -> HubResult<()> {
        let parts: Vec<_> = source.splitn(3, '/').collect();
        let [owner, name, path] = parts[..] else {
            let form = format!("a file is given as {DATASET_SCHEME}OWNER/NAME/PATH");
            return Err(HubError::Other(form));
        };
        let repo = self.client.dataset(owner, name);
        let download = Download::of_one_file(source);
        self.save(&repo, path, to, &download).await
    }

    /// The path of each Parquet file in the data set `OWNER/NAME`, and the path of its local copy.
    ///
    /// Only new and changed files are downloaded. If the Hub cannot be reached, the last copy is
    /// used.
    pub async fn parquet_files(
        &self,
        id: &str,
        listener: &dyn Listener,
    ) -> HubResult<Vec<(String, PathBuf)>> {
        let dataset = self.list_parquet(id, listener).await?;
        let copies = dataset.fetch(&dataset.files).await?;
        dataset.keep_listing()?;
        Ok(copies)
    }

    /// Lists the Parquet files of the data set `OWNER/NAME`, and downloads none yet.
    pub(crate) async fn list_parquet<'a>(
        &'a self,
        id: &str,
        listener: &'a dyn Listener,
    ) -> HubResult<Dataset<'a>> {
        let Some((owner, name)) = split_dataset(id) else {
            let form = format!("a data set is given as {DATASET_SCHEME}OWNER/NAME");
            return Err(HubError::Other(form));
        };
        let repo = self.client.dataset(owner, name);
        let copy = LocalCopy::open(self.folder.join(digest::key(&(owner, name))))?;

        let mut files = match self.list(&repo).await {
            Ok(files) => files,
            Err(error @ HubError::Unreachable(_)) => {
                let Some(files) = copy.read_listing() else {
                    return Err(error);
                };
                let warning = format!("{error}; using the copy of {id} from the last download");
                listener.on(Event::Warning(&warning));
                files
            }
            Err(error) => return Err(error),
        };
        files.retain(|file| file.path.ends_with(".parquet"));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Dataset {
            files,
            hub: self,
            repo,
            copy,
            listener,
        })
    }
}

/// The Parquet files of a data set, of which any can be fetched.
pub(crate) struct Dataset<'a> {
    /// In the order of their paths.
    pub files: Vec<ListedFile>,
    hub: &'a Hub,
    repo: HFRepository<RepoTypeDataset>,
    copy: LocalCopy,
    listener: &'a dyn Listener,
}

impl Dataset<'_> {
    /// The path of each of these files, and the path of its local copy.
    pub async fn fetch(&self, files: &[ListedFile]) -> HubResult<Vec<(String, PathBuf)>> {
        let missing = self.copy.missing(files);
        if !missing.is_empty() {
            self.listener.on(Event::Preparing(&format!(
                "downloading {} of the {} files of {}",
                missing.len(),
                self.files.len(),
                self.repo.repo_path()
            )));
            self.save_all(&missing).await?;
        }
        let paths = files
            .iter()
            .map(|file| (file.path.clone(), self.copy.path_of(file)));
        Ok(paths.collect())
    }

    /// Makes this the listing that is used when the Hub cannot be reached. Call it after the last
    /// download, so that a fetch that fails leaves the earlier copy usable.
    pub fn keep_listing(&self) -> HubResult<()> {
        self.copy.write_listing(&self.files)
    }

    async fn save_all(&self, files: &[ListedFile]) -> HubResult<()> {
        let name = format!("the data set {}", self.repo.repo_path());
        let download = Download::of_listed_files(&name, files);
        stream::iter(files)
            .map(async |file| {
                let to = self.copy.path_of(file);
                self.hub.save(&self.repo, &file.path, &to, &download).await
            })
            .buffer_unordered(PARALLEL_DOWNLOADS)
            .try_collect()
            .await
    }
}

/// The folder that holds the copies of one data set's files.
struct LocalCopy {
    folder: PathBuf,
}

impl LocalCopy {
    fn open(folder: PathBuf) -> HubResult<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self { folder })
    }

    /// A file that changes gets a new name, so a copy that exists is up to date.
    fn path_of(&self, file: &ListedFile) -> PathBuf {
        self.folder.join(digest::key(&(&file.path, &file.oid)))
    }

    fn missing(&self, files: &[ListedFile]) -> Vec<ListedFile> {
        files
            .iter()
            .filter(|file| !self.path_of(file).exists())
            .cloned()
            .collect()
    }

    fn write_listing(&self, files: &[ListedFile]) -> HubResult<()> {
        let json = serde_json::to_vec(files).expect("plain data");
        Ok(fs::write(self.listing_path(), json)?)
    }

    fn read_listing(&self) -> Option<Vec<ListedFile>> {
        let json = fs::read(self.listing_path()).ok()?;
        serde_json::from_slice(&json).ok()
    }

    fn listing_path(&self) -> PathBuf {
        self.folder.join("listing.json")
    }
}
