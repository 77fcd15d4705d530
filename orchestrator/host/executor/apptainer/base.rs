//! Turns the image that a task builds on into a root file system in the home.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tempfile::TempDir;
use walkdir::WalkDir;

use super::layers::{ROOT_FOLDER, RootFolder};
use super::program::{self, PROGRAM};
use crate::foundation::digest;
use crate::foundation::outcome::Failure;
use crate::host::executor::BuildLog;
use crate::host::executor::docker::Client;
use crate::host::executor::host_command::{self, failed};
use crate::host::executor::kept_folder::KeptFolder;

/// The file that has a hash of the root file system's contents.
const ID_FILE: &str = "id";
/// Apptainer writes the time of the build in here.
const METADATA_FOLDER: &str = ".singularity.d";

/// Where an image is taken from.
struct Source {
    /// As `apptainer build` takes it.
    address: String,
    /// Changes when the image does. `None` if that cannot be told without fetching it.
    version: Option<String>,
}

impl Source {
    /// A name is a file's, or else that of an image in this host's Docker, or else in a registry.
    async fn of(reference: &str) -> Self {
        if let Ok(file) = fs::metadata(reference)
            && (reference.starts_with('/') || reference.ends_with(".sif"))
        {
            return Self {
                address: reference.into(),
                version: Some(format!("{} {}", file.size(), file.mtime())),
            };
        }
        if let Ok(client) = Client::connect().await
            && let Some(image) = client.find_image(reference).await
        {
            return Self {
                address: format!("docker-daemon:{reference}"),
                version: Some(image.0),
            };
        }
        Self {
            address: format!("docker://{reference}"),
            version: None,
        }
    }
}

/// A node may have neither Docker nor a network. It takes the image that was last fetched under
/// this name.
pub async fn find_or_fetch(
    shelf: &Path,
    reference: &str,
    log: &BuildLog,
) -> Result<RootFolder, Failure> {
    let source = Source::of(reference).await;
    let last_key = shelf.join(digest::key(&reference)).with_extension("last");
    let key = match fs::read_to_string(&last_key) {
        Ok(key) if source.version.is_none() && !key.is_empty() => key,
        _ => digest::key(&(&source.address, &source.version)),
    };

    let folder = KeptFolder::hold(shelf, &key)?;
    let fetching = fetch(&source, folder.path(), log);
    folder.build_once(log, fetching).await?;

    let cannot_keep = failed("keep an image in the home");
    if source.version.is_some() {
        fs::write(&last_key, &key).map_err(&cannot_keep)?;
    }
    let id = fs::read_to_string(folder.path().join(ID_FILE)).map_err(&cannot_keep)?;
    Ok(RootFolder { folder, id })
}

async fn fetch(source: &Source, folder: &Path, log: &BuildLog) -> Result<(), Failure> {
    let cannot_keep = failed("keep an image in the home");
    let root = folder.join(ROOT_FOLDER);
    // The system's temporary folder is often too small for an image.
    let scratch = TempDir::new_in(folder).map_err(&cannot_keep)?;

    let mut command = host_command::new(PROGRAM);
    command.args(["build", "--fix-perms", "--disable-cache", "--sandbox"]);
    command.arg(&root).arg(&source.address);
    command.env("APPTAINER_TMPDIR", scratch.path());
    let what = format!("fetch {}", source.address);
    host_command::run(command, &what, &format!("cannot {what}"), log).await?;

    let id = identify(&root).map_err(&cannot_keep)?;
    program::add_mount_points(&root).map_err(&cannot_keep)?;
    fs::write(folder.join(ID_FILE), id).map_err(&cannot_keep)
}

/// A hash of the files' names and sizes. It is the same wherever the image was fetched from.
fn identify(root: &Path) -> io::Result<String> {
    let mut files: Vec<(String, u64)> = Vec::new();
    let walk = WalkDir::new(root).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != METADATA_FOLDER) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let path = entry.path().strip_prefix(root).unwrap_or(root);
            files.push((path.display().to_string(), entry.metadata()?.size()));
        }
    }
    Ok(digest::key(&files))
}
