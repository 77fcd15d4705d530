//! The pinned environments in a home. Each is built once, and shared by all the tasks that have the same pins.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::failed;
use crate::analysis::parse::Lines;
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::install::{self, IndexAccess};
use crate::input::task::Pins;

/// Written last, so that a build that was interrupted is begun again.
const FINISHED: &str = "finished";
const LOCK_POLL: Duration = Duration::from_millis(250);
const QUOTED_LINES: usize = 3;

/// It is not removed for as long as this is held.
pub struct PinnedEnvironment {
    folder: PathBuf,
    _in_use: File,
}

impl PinnedEnvironment {
    pub async fn find_or_build(environments: &Path, pins: Pins<'_>) -> Result<Self, Failure> {
        let folder = environments.join(install::key(pins));
        let unlocked = failed("lock a pinned environment");
        fs::create_dir_all(environments).map_err(&unlocked)?;
        let in_use = lock_file(&folder, "use").map_err(&unlocked)?;
        in_use.lock_shared().map_err(&unlocked)?;
        let building = lock_file(&folder, "build").map_err(&unlocked)?;
        while matches!(building.try_lock(), Err(TryLockError::WouldBlock)) {
            tokio::time::sleep(LOCK_POLL).await;
        }
        let environment = Self {
            folder,
            _in_use: in_use,
        };
        // Its Python is a link to one of the host's, which may have been removed since.
        if !environment.folder.join(FINISHED).exists()
            || !environment.programs().join("python3").exists()
        {
            build(&environment.folder, pins).await?;
        }
        Ok(environment)
    }

    /// The folder to put first on the `PATH`.
    pub fn programs(&self) -> PathBuf {
        self.folder.join("bin")
    }
}

/// Removes the environments that no evalk is using. Returns how many those are.
pub fn remove_unused(environments: &Path, dry_run: bool) -> usize {
    let folders = fs::read_dir(environments)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut removed = 0;
    for folder in folders.filter(|path| path.is_dir()) {
        if let Ok(in_use) = lock_file(&folder, "use")
            && in_use.try_lock().is_ok()
            && (dry_run || remove(&folder).is_ok())
        {
            removed += 1;
        }
    }
    removed
}

fn remove(folder: &Path) -> io::Result<()> {
    let _ = fs::remove_file(folder.join(FINISHED));
    fs::remove_dir_all(folder)
}

fn lock_file(folder: &Path, purpose: &str) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(folder.with_extension(purpose))
}

async fn build(folder: &Path, pins: Pins<'_>) -> Result<(), Failure> {
    let unbuilt = failed("build a pinned environment");
    let requirements = folder.join("requirements.txt");
    let _ = remove(folder);
    fs::create_dir_all(folder).map_err(&unbuilt)?;
    fs::write(&requirements, install::requirements(pins)).map_err(&unbuilt)?;

    let access = IndexAccess::of_this_host().await;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", install::SCRIPT, "install.sh"])
        .arg(folder)
        .arg(pins.python)
        .arg(&requirements);
    command.envs(&access.variables);
    if let Some(certificates) = &access.certificates {
        command.envs(IndexAccess::CERTIFICATE_VARIABLES.map(|name| (name, certificates)));
    }
    // Away from the user's own project, whose settings uv would read.
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = command.output().await.map_err(&unbuilt)?;
    if !output.status.success() {
        let lines = Lines::new(&output.stderr);
        let lines: Vec<_> = lines.iter().map(str::trim).collect();
        let last_lines = lines[lines.len().saturating_sub(QUOTED_LINES)..].join(" ");
        return Err(Failure::new(
            Cause::ImageUnavailable,
            format!("the pinned packages did not install: {last_lines}"),
        ));
    }
    fs::write(folder.join(FINISHED), "").map_err(&unbuilt)
}
