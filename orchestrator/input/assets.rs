//! Fetches a task's models and data files. That comes first, because launches have no network.

use std::error::Error;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::foundation::activity::Activity;
use crate::foundation::error::HubError;
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure};
use crate::input::hub::{DATASET_SCHEME, Hub, Model, Wanted};
use crate::input::task::{Data, Task};

/// The models that were fetched. Data files are not listed, since they are all in one folder.
#[derive(Debug, Default)]
pub struct Assets {
    /// The models' folders in the Hub's cache.
    pub model_folders: Vec<PathBuf>,
    /// `ID@REVISION` for each model.
    pub model_revisions: Vec<String>,
    /// The folder of the first model's files, from the root of the Hub's cache.
    pub first_model: Option<PathBuf>,
}

impl Assets {
    fn add_model(&mut self, id: &str, model: Model) {
        self.first_model.get_or_insert(model.snapshot_in_cache());
        self.model_revisions
            .push(format!("{id}@{}", model.revision));
        self.model_folders.push(model.folder);
    }
}

/// Which files of its models a task needs. With `--load-format dummy`, an engine reads no weights.
pub fn wanted(task: &Task) -> Wanted {
    if task.has_dummy_weights() {
        Wanted::AllButWeights
    } else {
        Wanted::Everything
    }
}

/// Fetches whatever is not on this host yet.
pub async fn fetch(task: &Task, home: &Home, listener: &dyn Listener) -> Result<Assets, Failure> {
    let assets = fetch_models(task, wanted(task), home, listener).await?;
    for data in &task.data {
        fetch_data_file(data, home, listener).await?;
    }
    Ok(assets)
}

pub async fn fetch_models(
    task: &Task,
    wanted: Wanted,
    home: &Home,
    listener: &dyn Listener,
) -> Result<Assets, Failure> {
    let mut assets = Assets::default();
    for id in &task.models {
        let model = fetch_model(id, wanted, home, listener)
            .await
            .map_err(|error| model_failure(id, &error))?;
        assets.add_model(id, model);
    }
    Ok(assets)
}

pub async fn fetch_data_file(
    data: &Data,
    home: &Home,
    listener: &dyn Listener,
) -> Result<(), Failure> {
    fetch_data(data, home, listener).await.map_err(|error| {
        let problem = format!("cannot fetch {}: {error}", data.file);
        Failure::new(Cause::DownloadFailed, problem)
    })
}

async fn fetch_model(
    id: &str,
    wanted: Wanted,
    home: &Home,
    listener: &dyn Listener,
) -> Result<Model, HubError> {
    let hub = Hub::new(home)?;
    if let Some(model) = hub.cached_model(id, wanted) {
        tracing::debug!("the model {id} is in the cache, at {}", model.revision);
        return Ok(model);
    }
    listener.on(Event::Preparing(&format!("fetching the model {id}")));
    hub.fetch_model(id, wanted).await
}

fn model_failure(id: &str, error: &HubError) -> Failure {
    let cause = match error {
        HubError::Denied(_) => Cause::GatedModel,
        _ => Cause::DownloadFailed,
    };
    let problem = with_remedy(error);
    Failure::new(cause, format!("cannot fetch the model {id}: {problem}"))
}

/// A [`Failure`] has no hint of its own, so its message says what to do.
fn with_remedy(error: &HubError) -> String {
    let remedy = match error {
        HubError::Denied(_) => "accept its terms on the Hub, and set HF_TOKEN",
        HubError::NotFound => "check its name in the task file",
        HubError::Unreachable(_) => "check the network, HF_ENDPOINT and HF_HUB_OFFLINE",
        HubError::RateLimited(_) => "set HF_TOKEN, or try again later",
        HubError::Moved | HubError::Other(_) => return error.to_string(),
    };
    format!("{error}; {remedy}")
}

/// The file gets its name in the data folder only once it is whole and has the right hash.
async fn fetch_data(
    data: &Data,
    home: &Home,
    listener: &dyn Listener,
) -> Result<(), Box<dyn Error>> {
    let folder = home.folder(Folder::Data)?;
    let path = folder.join(&data.file);
    let expected = data.sha256.to_lowercase();

    match sha256(&path) {
        Ok(found) if found == expected => return Ok(()),
        Ok(_) => {
            // The file may be the user's own, or another task's, so it is not replaced.
            let path = path.display();
            return Err(format!("{path} is there with another SHA-256; move it away").into());
        }
        Err(error) => tracing::debug!("fetching {}, which cannot be read: {error}", path.display()),
    }

    listener.on(Event::Preparing(&format!("fetching {}", data.file)));
    let partial = NamedTempFile::new_in(&folder)?.into_temp_path();
    copy_from_source(&data.source, &partial, home).await?;

    let found = sha256(&partial)?;
    if found != expected {
        let problem = format!(
            "its SHA-256 is {found}, and the task expects {expected}; \
             correct `data.source` or `data.sha256`"
        );
        return Err(problem.into());
    }
    // A temporary file is private, and a container may run as another user.
    fs::set_permissions(&partial, Permissions::from_mode(0o644))?;
    partial.persist(path)?;
    Ok(())
}

/// `source` is a file on the Hub, or a path.
async fn copy_from_source(source: &str, to: &Path, home: &Home) -> Result<(), Box<dyn Error>> {
    if let Some(file) = source.strip_prefix(DATASET_SCHEME) {
        let hub = Hub::new(home)?;
        hub.download(file, to)
            .await
            .map_err(|error| with_remedy(&error))?;
    } else {
        let _activity = Activity::begin(&format!("copying {source}"));
        fs::copy(source, to).map_err(|error| format!("{source}: {error}; check `data.source`"))?;
    }
    Ok(())
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let _activity = Activity::begin(&format!("checking the SHA-256 of {}", path.display()));
    let mut hasher = Sha256::new();
    io::copy(&mut file, &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}
