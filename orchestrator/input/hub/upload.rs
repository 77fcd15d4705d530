//! Reads a data set's repository as it stands, and commits to it.

use std::collections::BTreeMap;

use hf_hub::repository::CommitOperation;
use hf_hub::{HFRepository, RepoTypeDataset};

use super::{Hub, HubError, HubResult, list, save, unless_silent, with_retries};

/// A repository on the Hub, at the commit that it had when it was opened.
pub struct Remote<'h> {
    hub: &'h Hub,
    id: String,
    repo: HFRepository<RepoTypeDataset>,
    head: Option<String>,
    pub is_private: bool,
    pub paths: Vec<String>,
}

impl Hub {
    /// Creates the repository if there is none.
    pub async fn open_dataset(
        &self,
        owner: &str,
        name: &str,
        private: bool,
    ) -> HubResult<Remote<'_>> {
        let (id, repo) = (format!("{owner}/{name}"), self.client.dataset(owner, name));
        let info = async || with_retries(async || unless_silent(repo.info().send()).await).await;
        let info = match info().await {
            // To a token that may not see it, the Hub does not say whether a repository exists.
            Err(HubError::NotFound | HubError::Denied(401)) => {
                let create = || {
                    self.client
                        .create_repository()
                        .repo_id(&id)
                        .repo_type(RepoTypeDataset)
                        .private(private)
                        .exist_ok(true)
                };
                with_retries(async || unless_silent(create().send()).await).await?;
                info().await?
            }
            info => info?,
        };
        let paths = match list(&repo).await {
            Err(HubError::NotFound) if info.sha.is_none() => Vec::new(),
            listed => listed?.into_iter().map(|file| file.path).collect(),
        };
        Ok(Remote {
            hub: self,
            id,
            repo,
            head: info.sha,
            is_private: info.private.unwrap_or(private),
            paths,
        })
    }
}

impl Remote<'_> {
    pub async fn read(&self, path: &str) -> HubResult<Vec<u8>> {
        let copy = tempfile::NamedTempFile::new_in(&self.hub.folder)?.into_temp_path();
        save(&self.repo, path, &copy).await?;
        Ok(std::fs::read(&copy)?)
    }

    /// One commit, which the Hub refuses if the repository has moved on since it was opened.
    pub async fn commit(
        &self,
        files: &BTreeMap<&str, Vec<u8>>,
        removed: &[&String],
        message: &str,
    ) -> HubResult<()> {
        let send = async || {
            let additions = files
                .iter()
                .map(|(path, bytes)| CommitOperation::add_bytes(*path, bytes.clone()));
            let operations = additions
                .chain(removed.iter().map(|path| CommitOperation::delete(*path)))
                .collect();
            let commit = self
                .repo
                .create_commit()
                .operations(operations)
                .commit_message(message);
            Ok(commit
                .maybe_parent_commit(self.head.clone())
                .send()
                .await
                .map(drop)?)
        };
        with_retries(send).await
    }

    pub async fn make_public(&self) -> HubResult<()> {
        with_retries(async || {
            unless_silent(self.repo.update_settings().private(false).send()).await
        })
        .await
    }

    pub fn url(&self) -> String {
        format!(
            "{}/datasets/{}",
            self.hub.client.endpoint().trim_end_matches('/'),
            self.id
        )
    }
}
