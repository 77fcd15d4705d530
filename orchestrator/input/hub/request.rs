//! Sends requests to the Hub: waits out its rate limit, begins a broken download again, gives up
//! on silence, and sorts its errors.
//!
//! Listing a repository and saving one file are here too, because models and data sets share them.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use futures_util::{TryFutureExt, TryStreamExt};
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFError, HFRepository, RepoType};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::listing::ListedFile;
use super::progress::Download;
use super::{Hub, HubResult};
use crate::foundation::activity::Activity;
use crate::foundation::error::{HubError, root_cause};
use crate::foundation::retry::{Retryable, with_retries};
use crate::foundation::text::one_line;

/// The Hub counts requests in windows of five minutes, so this many waits outlast a few windows.
const RATE_LIMIT_RETRIES: u32 = 12;
/// How many more times a download is begun after it has broken off.
const DOWNLOAD_RETRIES: u32 = 3;
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

impl Retryable for HubError {
    /// The client repeats a request after other faults by itself. A rate limit outlasts its tries.
    fn retries(&self) -> u32 {
        match self {
            Self::RateLimited(_) => RATE_LIMIT_RETRIES,
            _ => 0,
        }
    }

    fn asked_wait(&self) -> Option<Duration> {
        match self {
            Self::RateLimited(wait) => *wait,
            _ => None,
        }
    }
}

/// The error of one file's download. The client repeats a request that is not answered, but not one
/// whose answer breaks off.
struct DownloadError(HubError);

impl Retryable for DownloadError {
    fn retries(&self) -> u32 {
        match self.0 {
            // The client reports the faults of Xet, which carries large files, as `Other`.
            HubError::Unreachable(_) | HubError::Other(_) => DOWNLOAD_RETRIES,
            _ => 0,
        }
    }
}

impl Hub {
    /// Sends a request, and sends it again for as long as a rate limit may last. The waits are
    /// shown as the detail of `activity`.
    pub(super) async fn send<T, F>(
        &self,
        activity: &Activity,
        mut request: impl FnMut() -> F,
    ) -> HubResult<T>
    where
        F: Future<Output = HubResult<T>>,
    {
        self.check_online()?;
        let try_once = || {
            activity.set_detail("");
            request()
        };
        with_retries(try_once, |_, wait| announce_wait(activity, wait)).await
    }

    /// Like [`Self::send`], for a download, which is also begun again if it breaks off.
    pub(super) async fn send_download<F>(
        &self,
        download: &Download,
        request: impl Fn() -> F,
    ) -> HubResult<()>
    where
        F: Future<Output = HubResult<()>>,
    {
        self.check_online()?;
        let activity = &download.activity;
        let result = with_retries(
            || self.send(activity, &request).map_err(DownloadError),
            |error, wait| {
                let seconds = wait.as_secs();
                tracing::info!(
                    "{}: {}; trying again in {seconds} s",
                    activity.name(),
                    error.0
                );
            },
        );
        result.await.map_err(|error| error.0)
    }

    fn check_online(&self) -> HubResult<()> {
        if self.is_offline {
            return Err(HubError::Unreachable("HF_HUB_OFFLINE is set".into()));
        }
        Ok(())
    }

    /// Every file of a repository.
    pub(super) async fn list<T: RepoType>(
        &self,
        repo: &HFRepository<T>,
    ) -> HubResult<Vec<ListedFile>> {
        let activity = Activity::begin(&format!("listing the files of {}", repo.repo_path()));
        self.send(&activity, || list_once(repo)).await
    }

    /// Downloads one file of a repository. It appears at `to` whole or not at all.
    pub(super) async fn save<T: RepoType>(
        &self,
        repo: &HFRepository<T>,
        path: &str,
        to: &Path,
        download: &Download,
    ) -> HubResult<()> {
        self.send_download(download, || save_once(repo, path, to, download))
            .await
    }
}

fn announce_wait(activity: &Activity, wait: Duration) {
    let waiting = format!("waiting {} s for the Hub's rate limit", wait.as_secs());
    tracing::info!("{}: {waiting}", activity.name());
    activity.set_detail(&waiting);
}

async fn list_once<T: RepoType>(repo: &HFRepository<T>) -> HubResult<Vec<ListedFile>> {
    let mut entries = pin!(repo.list_tree().recursive(true).send()?);
    let mut files = Vec::new();
    while let Some(entry) = with_timeout(entries.try_next()).await? {
        if let RepoTreeEntry::File {
            path, oid, size, ..
        } = entry
        {
            files.push(ListedFile { path, oid, size });
        }
    }
    Ok(files)
}

async fn save_once<T: RepoType>(
    repo: &HFRepository<T>,
    path: &str,
    to: &Path,
    download: &Download,
) -> HubResult<()> {
    let request = repo
        .download_file_stream()
        .filename(path)
        .progress(download.clone());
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
