//! The models and data sets of a task, fetched before anything is launched, since launches have no network.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::foundation::command_line::CommandLine;
use crate::foundation::error::HubError;
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure};
use crate::input::hub::{DATASET_SCHEME, Hub, Wanted};
use crate::input::task::{Data, Task};

#[derive(Debug, Default)]
pub struct Assets {
    /// The models' folders in the Hub's cache.
    pub model_folders: Vec<PathBuf>,
    /// `ID@REVISION` for each model.
    pub model_revisions: Vec<String>,
}

pub fn wanted(task: &Task) -> Wanted {
    let is_dummy = task
        .commands()
        .any(|command| CommandLine::new(command).value("--load-format") == Some("dummy"));
    if is_dummy {
        Wanted::AllButWeights
    } else {
        Wanted::Everything
    }
}

pub async fn fetch(task: &Task, home: &Home, listener: &dyn Listener) -> Result<Assets, Failure> {
    let mut assets = Assets::default();
    for id in &task.models {
        let fetch = async {
            let hub = Hub::new(home)?;
            if let Some(model) = hub.cached_model(id, wanted(task)) {
                return Ok(model);
            }
            listener.on(Event::Preparing(&format!("fetching the model {id}")));
            hub.fetch_model(id, wanted(task)).await
        };
        let model = fetch.await.map_err(|error| {
            let cause = if matches!(error, HubError::Denied(_)) {
                Cause::GatedModel
            } else {
                Cause::DownloadFailed
            };
            Failure::new(cause, format!("cannot fetch the model {id}: {error}"))
        })?;
        assets
            .model_revisions
            .push(format!("{id}@{}", model.revision));
        assets.model_folders.push(model.folder);
    }
    for data in &task.data {
        let unavailable = |error| {
            Failure::new(
                Cause::DownloadFailed,
                format!("cannot fetch {}: {error}", data.file),
            )
        };
        fetch_data(data, home, listener)
            .await
            .map_err(unavailable)?;
    }
    Ok(assets)
}

async fn fetch_data(
    data: &Data,
    home: &Home,
    listener: &dyn Listener,
) -> Result<(), Box<dyn std::error::Error>> {
    let folder = home.folder(Folder::Data)?;
    let (path, expected) = (folder.join(&data.file), data.sha256.to_lowercase());
    match sha256(&path) {
        Ok(found) if found == expected => return Ok(()),
        // It may be the user's own, or another task's.
        Ok(_) => {
            return Err(format!(
                "{} is there with another SHA-256; move it away",
                path.display()
            )
            .into());
        }
        Err(_) => listener.on(Event::Preparing(&format!("fetching {}", data.file))),
    }
    let partial = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
    match data.source.strip_prefix(DATASET_SCHEME) {
        Some(file) => Hub::new(home)?.download(file, &partial).await?,
        None => drop(
            fs::copy(&data.source, &partial)
                .map_err(|error| format!("{}: {error}", data.source))?,
        ),
    }
    let found = sha256(&partial)?;
    if found != expected {
        return Err(format!("its SHA-256 is {found}, and the task expects {expected}").into());
    }
    fs::set_permissions(&partial, Permissions::from_mode(0o644))?;
    Ok(partial.persist(path)?)
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}
