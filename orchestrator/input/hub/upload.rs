//! Reads a data set's repository as it stands, and commits to it.

use std::collections::BTreeMap;
use std::fs;

use hf_hub::repository::CommitOperation;
use hf_hub::{HFRepository, RepoTypeDataset};
use tempfile::NamedTempFile;

use super::progress::{Download, Upload};
use super::request::with_timeout;
use super::{Hub, HubResult};
use crate::foundation::activity::Activity;
use crate::foundation::error::HubError;

/// A repository on the Hub, at the commit that it had when it was opened.
pub struct Remote<'h> {
    hub: &'h Hub,
    /// `OWNER/NAME`.
    id: String,
    repo: HFRepository<RepoTypeDataset>,
    /// `None` if it has no commit yet.
    head: Option<String>,
    pub is_private: bool,
    /// Of all its files.
    pub paths: Vec<String>,
}

impl Hub {
    /// Creates the repository if there is none. `private` applies only to a new one.
    pub async fn open_dataset(
        &self,
        owner: &str,
        name: &str,
        private: bool,
    ) -> HubResult<Remote<'_>> {
        let id = format!("{owner}/{name}");
        let repo = self.client.dataset(owner, name);

        let activity = Activity::begin(&format!("opening the data set {id}"));
        let ask_for_info = || with_timeout(repo.info().send());
        let info = match self.send(&activity, ask_for_info).await {
            // To a token that may not see it, the Hub does not say whether a repository exists.
            Err(HubError::NotFound | HubError::Denied(401)) => {
                tracing::info!("the Hub shows no data set {id}, so it is being created");
                self.send(&activity, || self.create_once(&id, private))
                    .await?;
                self.send(&activity, ask_for_info).await?
            }
            info => info?,
        };

        let files = match self.list(&repo).await {
            // A repository without a commit has nothing to list.
            Err(HubError::NotFound) if info.sha.is_none() => Vec::new(),
            files => files?,
        };
        Ok(Remote {
            hub: self,
            id,
            repo,
            head: info.sha,
            is_private: info.private.unwrap_or(private),
            paths: files.into_iter().map(|file| file.path).collect(),
        })
    }

    async fn create_once(&self, id: &str, private: bool) -> HubResult<()> {
        let request = self
            .client
            .create_repository()
            .repo_id(id)
            .repo_type(RepoTypeDataset)
            .private(private)
            .exist_ok(true);
        with_timeout(request.send()).await?;
        Ok(())
    }
}

impl Remote<'_> {
    /// The contents of one of its files.
    pub async fn read(&self, path: &str) -> HubResult<Vec<u8>> {
        let copy = NamedTempFile::new_in(&self.hub.folder)?.into_temp_path();
        let download = Download::of_one_file(&format!("{}/{path}", self.id));
        self.hub.save(&self.repo, path, &copy, &download).await?;
        Ok(fs::read(&copy)?)
    }

    /// Makes one commit, which the Hub refuses if the repository has changed since it was opened.
    pub async fn commit(
        &self,
        files: &BTreeMap<&str, Vec<u8>>,
        removed: &[&String],
        message: &str,
    ) -> HubResult<()> {
        let upload = Upload::to(&self.id);
        let request = || self.commit_once(files, removed, message, &upload);
        self.hub.send(&upload.activity, request).await
    }

    async fn commit_once(
        &self,
        files: &BTreeMap<&str, Vec<u8>>,
        removed: &[&String],
        message: &str,
        upload: &Upload,
    ) -> HubResult<()> {
        let mut operations = Vec::new();
        for (path, contents) in files {
            operations.push(CommitOperation::add_bytes(*path, contents.clone()));
        }
        for path in removed {
            operations.push(CommitOperation::delete(*path));
        }

        self.repo
            .create_commit()
            .operations(operations)
            .commit_message(message)
            .maybe_parent_commit(self.head.clone())
            .progress(upload.clone())
            .send()
            .await?;
        Ok(())
    }

    pub async fn make_public(&self) -> HubResult<()> {
        let activity = Activity::begin(&format!("making {} public", self.id));
        let request = || with_timeout(self.repo.update_settings().private(false).send());
        self.hub.send(&activity, request).await
    }

    /// Its page on the Hub.
    pub fn url(&self) -> String {
        let endpoint = self.hub.client.endpoint().trim_end_matches('/');
        format!("{endpoint}/datasets/{}", self.id)
    }
}
