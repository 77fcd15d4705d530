//! Keeps a local copy of a data set's Parquet files.

use std::fs;
use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Hub, HubError, HubResult, Listed, list, save};
use crate::foundation::digest;
use crate::foundation::event::{Event, Listener};

const PARALLEL_DOWNLOADS: usize = 16;

impl Hub {
    /// Each Parquet file's path in the data set `OWNER/NAME`, and its copy. Only new and changed files are downloaded,
    /// and if the Hub cannot be reached, the last complete copy serves.
    pub async fn parquet_files(
        &self,
        id: &str,
        listener: &dyn Listener,
    ) -> HubResult<Vec<(String, PathBuf)>> {
        let (owner, name) = super::split_dataset(id).ok_or_else(|| {
            HubError::Other("a data set is given as hf://datasets/OWNER/NAME".into())
        })?;
        let repo = self.client.dataset(owner, name);
        let folder = self.folder.join(digest::key(&(owner, name)));
        fs::create_dir_all(&folder)?;
        let listing = folder.join("listing.json");
        let copy_of = |file: &Listed| folder.join(digest::key(&(&file.path, &file.oid)));

        let mut files = match list(&repo).await {
            Ok(mut files) => {
                files.retain(|file| file.path.ends_with(".parquet"));
                let missing: Vec<_> = files
                    .iter()
                    .filter(|file| !copy_of(file).exists())
                    .collect();
                if !missing.is_empty() {
                    listener.on(Event::Preparing(&format!(
                        "downloading {} of the {} files of {id}",
                        missing.len(),
                        files.len()
                    )));
                }
                let downloads = stream::iter(missing)
                    .map(async |file| save(&repo, &file.path, &copy_of(file)).await);
                downloads
                    .buffer_unordered(PARALLEL_DOWNLOADS)
                    .try_collect::<()>()
                    .await?;
                fs::write(&listing, serde_json::to_vec(&files).expect("plain data"))?;
                files
            }
            Err(unreachable @ HubError::Unreachable(_)) => {
                let warning =
                    format!("{unreachable}; using the copy of {id} from the last download");
                let files: Vec<Listed> = fs::read(&listing)
                    .ok()
                    .and_then(|json| serde_json::from_slice(&json).ok())
                    .ok_or(unreachable)?;
                listener.on(Event::Warning(&warning));
                files
            }
            Err(error) => return Err(error),
        };
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files
            .iter()
            .map(|file| (file.path.clone(), copy_of(file)))
            .collect())
    }
}
