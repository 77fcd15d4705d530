//! Sends requests to the Hub: waits out its rate limit, gives up on silence, and sorts its errors.
//!
//! Listing a repository and saving one file are here too, because models and data sets share them.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFError, HFRepository, RepoType};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::{Hub, HubResult};
use crate::foundation::error::{HubError, root_cause};
use crate::foundation::text::one_line;

/// The Hub counts requests in windows of five minutes, so this many waits outlast a few windows.
const RATE_LIMIT_WAITS: u32 = 12;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

/// A file in a repository's listing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedFile {
    pub path: String,
    /// Git's id for the file, which changes with its contents.
    pub oid: String,
}

impl Hub {
    /// Sends a request, and sends it again for as long as a rate limit may last. The client's own
    /// retries cover only a few seconds.
    pub(super) async fn send<T, F>(&self, mut request: impl FnMut() -> F) -> HubResult<T>
    where
        F: Future<Output = HubResult<T>>,
    {
        if self.is_offline {
            return Err(HubError::Unreachable("HF_HUB_OFFLINE is set".into()));
        }
        for attempt in 0..RATE_LIMIT_WAITS {
            let asked_wait = match request().await {
                Err(HubError::RateLimited(asked_wait)) => asked_wait,
                result => return result,
            };
            let wait = asked_wait.unwrap_or(Duration::from_secs(1 << attempt));
            tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
        }
        request().await
    }

    /// Every file of a repository.
    pub(super) async fn list<T: RepoType>(
        &self,
        repo: &HFRepository<T>,
    ) -> HubResult<Vec<ListedFile>> {
        self.send(|| list_once(repo)).await
    }

    /// Downloads one file of a repository. It appears at `to` whole or not at all.
    pub(super) async fn save<T: RepoType>(
        &self,
        repo: &HFRepository<T>,
        path: &str,
        to: &Path,
    ) -> HubResult<()> {
        self.send(|| save_once(repo, path, to)).await
    }
}

async fn list_once<T: RepoType>(repo: &HFRepository<T>) -> HubResult<Vec<ListedFile>> {
    let mut entries = pin!(repo.list_tree().recursive(true).send()?);
    let mut files = Vec::new();
    while let Some(entry) = with_timeout(entries.try_next()).await? {
        if let RepoTreeEntry::File { path, oid, .. } = entry {
            files.push(ListedFile { path, oid });
        }
    }
    Ok(files)
}

async fn save_once<T: RepoType>(repo: &HFRepository<T>, path: &str, to: &Path) -> HubResult<()> {
    let request = repo.download_file_stream().filename(path);
    let (_size, mut chunks) = with_timeout(request.send()).await?;

    let partial = NamedTempFile::new_in(to.parent().unwrap_or(to))?;
    let mut file = tokio::fs::File::from_std(partial.reopen()?);
    while let Some(chunk) = with_timeout(chunks.try_next()).await? {
        file.write_all(&chunk).await?;
    }
    file.flush().await?;

    partial.persist(to).map_err(io::Error::from)?;
    Ok(())
}

/// For one reply, or one chunk of a download. A whole download may take any time.
pub async fn with_timeout<T>(reply: impl Future<Output = Result<T, HFError>>) -> HubResult<T> {
    match tokio::time::timeout(SILENCE_TIMEOUT, reply).await {
        Ok(result) => Ok(result?),
        Err(_elapsed) => Err(HubError::Unreachable("it does not answer".into())),
    }
}

impl From<HFError> for HubError {
    fn from(error: HFError) -> Self {
        match error {
            HFError::RateLimited { retry_after, .. } => Self::RateLimited(retry_after),
            HFError::RepoNotFound { .. }
            | HFError::EntryNotFound { .. }
            | HFError::RevisionNotFound { .. } => Self::NotFound,
            HFError::AuthRequired { context }
            | HFError::Forbidden { context }
            | HFError::Http { context } => error_of_status(context.status.as_u16(), &context.body),
            HFError::Request { source, .. } => Self::Unreachable(root_cause(&source)),
            other => Self::Other(other.to_string()),
        }
    }
}

fn error_of_status(status: u16, body: &str) -> HubError {
    match status {
        401 | 403 => HubError::Denied(status),
        404 => HubError::NotFound,
        412 => HubError::Moved,
        429 => HubError::RateLimited(None),
        500.. => HubError::Unreachable(format!("it answers {status}")),
        _ => HubError::Other(one_line(&format!("the Hub answers {status}: {body}"), 300)),
    }
}

impl From<io::Error> for HubError {
    fn from(error: io::Error) -> Self {
        Self::Other(format!("cannot save the download: {error}"))
    }
}
