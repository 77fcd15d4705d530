//! All talk with the Hugging Face Hub.

mod dataset;
mod model;
mod upload;

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFClient, HFError, HFRepository, RepoType};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

pub use self::model::{Model, Wanted, is_known_to_be_gated};
pub use self::upload::Remote;
use crate::foundation::error::HubError;
use crate::foundation::home::{Folder, Home};

pub const DATASET_SCHEME: &str = "hf://datasets/";

/// The Hub counts requests in windows of five minutes, so this many waits outlast a few.
const RATE_LIMIT_WAITS: u32 = 12;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

type HubResult<T> = Result<T, HubError>;

pub struct Hub {
    client: HFClient,
    /// What evalk remembers of earlier downloads.
    folder: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Listed {
    path: String,
    /// Changes with the file's contents.
    oid: String,
}

impl Hub {
    /// Takes the endpoint, the token and the model cache from where the Hub's own tools do.
    pub fn new(home: &Home) -> HubResult<Self> {
        let folder = home
            .folder(Folder::Hub)
            .map_err(|error| HubError::Other(error.to_string()))?;
        let builder = tokens().take(1).fold(
            HFClient::builder().retry_max_attempts(3),
            |builder, token| builder.token(token),
        );
        Ok(Self {
            client: builder.build()?,
            folder,
        })
    }

    /// Saves one file of a data set, given as `OWNER/NAME/PATH`.
    pub async fn download(&self, source: &str, to: &Path) -> HubResult<()> {
        let mut parts = source.splitn(3, '/');
        let (Some(owner), Some(name), Some(path)) = (parts.next(), parts.next(), parts.next())
        else {
            return Err(HubError::Other(format!(
                "a file is given as {DATASET_SCHEME}OWNER/NAME/PATH"
            )));
        };
        save(&self.client.dataset(owner, name), path, to).await
    }
}

/// The owner and the name in `OWNER/NAME`.
pub fn split_dataset(id: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    id.trim_end_matches('/')
        .split_once('/')
        .filter(|(owner, name)| is_name(owner) && is_name(name))
}

pub fn has_token() -> bool {
    tokens().next().is_some()
}

/// From every place in which the Hub's tools look for one. The first is the one that is used.
pub(crate) fn tokens() -> impl Iterator<Item = String> {
    let files = std::env::var_os("HF_TOKEN_PATH")
        .map(PathBuf::from)
        .into_iter()
        .chain([hf_hub::hf_home().join("token")]);
    let variables = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok());
    let tokens = variables.chain(files.filter_map(|file| std::fs::read_to_string(file).ok()));
    tokens
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty())
}

/// The folder in which the Hub's tools keep models.
pub fn model_cache() -> PathBuf {
    let folder = hf_hub::resolve_cache_dir();
    std::path::absolute(&folder).unwrap_or(folder)
}

async fn list<T: RepoType>(repo: &HFRepository<T>) -> HubResult<Vec<Listed>> {
    with_retries(async || {
        let mut entries = std::pin::pin!(repo.list_tree().recursive(true).send()?);
        let mut files = Vec::new();
        while let Some(entry) = unless_silent(entries.try_next()).await? {
            if let RepoTreeEntry::File { path, oid, .. } = entry {
                files.push(Listed { path, oid });
            }
        }
        Ok(files)
    })
    .await
}

/// The file appears whole or not at all.
async fn save<T: RepoType>(repo: &HFRepository<T>, path: &str, to: &Path) -> HubResult<()> {
    with_retries(async || {
        let (_, mut chunks) =
            unless_silent(repo.download_file_stream().filename(path).send()).await?;
        let partial = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
        let mut file = tokio::fs::File::from_std(partial.reopen()?);
        while let Some(chunk) = unless_silent(async { chunks.next().await.transpose() }).await? {
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        Ok(partial
            .persist(to)
            .map(drop)
            .map_err(std::io::Error::from)?)
    })
    .await
}

/// The client retries for a few seconds by itself. A rate limit lasts longer.
async fn with_retries<T>(request: impl AsyncFn() -> HubResult<T>) -> HubResult<T> {
    if std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
    {
        return Err(HubError::Unreachable("HF_HUB_OFFLINE is set".into()));
    }
    for attempt in 0..RATE_LIMIT_WAITS {
        match request().await {
            Err(HubError::RateLimited(asked)) => {
                tokio::time::sleep(
                    asked
                        .unwrap_or(Duration::from_secs(1 << attempt))
                        .min(LONGEST_WAIT),
                )
                .await;
            }
            result => return result,
        }
    }
    request().await
}

async fn unless_silent<T>(request: impl Future<Output = Result<T, HFError>>) -> HubResult<T> {
    let reply = tokio::time::timeout(SILENCE_LIMIT, request).await;
    Ok(reply.map_err(|_| HubError::Unreachable("it does not answer".into()))??)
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
            | HFError::Http { context } => match context.status.as_u16() {
                status @ (401 | 403) => Self::Denied(status),
                404 => Self::NotFound,
                412 => Self::Moved,
                429 => Self::RateLimited(None),
                status @ 500.. => Self::Unreachable(format!("it answers {status}")),
                status => Self::Other(crate::foundation::text::one_line(
                    &format!("the Hub answers {status}: {}", context.body),
                    300,
                )),
            },
            HFError::Request { source, .. } => {
                Self::Unreachable(crate::foundation::error::root_cause(&source))
            }
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<std::io::Error> for HubError {
    fn from(error: std::io::Error) -> Self {
        Self::Other(format!("cannot save the download: {error}"))
    }
}
