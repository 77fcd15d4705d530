//! Builds on a root file system what Docker would build with a Dockerfile.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::program::{self, ENVIRONMENT, INSTALL, PROGRAM, ROOT, TREE};
use crate::foundation::digest;
use crate::foundation::outcome::Failure;
use crate::host::executor::BuildLog;
use crate::host::executor::host_command::{self, failed};
use crate::host::executor::install::{self, IndexAccess, engine};
use crate::host::executor::kept_folder::KeptFolder;
use crate::input::task::{Pins, Task};

/// The name of the root file system in a kept folder.
pub const ROOT_FOLDER: &str = "root";
/// Inside the image, where uv can link its downloads into the environment instead of copying them.
const DOWNLOADS: &str = "/opt/evalk/downloads";

/// A root file system in the home.
pub struct RootFolder {
    pub folder: KeptFolder,
    /// A hash of what it holds.
    pub id: String,
}

impl RootFolder {
    pub fn path(&self) -> PathBuf {
        self.folder.path().join(ROOT_FOLDER)
    }

    /// Makes a copy that a build may change.
    pub async fn copy_to(&self, copy: &Path, log: &BuildLog) -> Result<(), Failure> {
        let mut command = host_command::new("cp");
        command.args(["--archive", "--reflink=auto"]);
        command.arg(self.path()).arg(copy);
        host_command::run(command, "copy the image", "cannot copy the image", log).await
    }

    /// Adds the pinned packages. All the tasks with these pins share the result.
    pub async fn with_pins(
        &self,
        shelf: &Path,
        task: &Task,
        pins: Pins<'_>,
        log: &BuildLog,
    ) -> Result<Self, Failure> {
        let system_script = task.engine().map(|_| engine::SYSTEM_SCRIPT);
        let id = digest::key(&(&self.id, system_script, install::key(pins)));
        let pinned = Self {
            folder: KeptFolder::hold(shelf, &id)?,
            id,
        };
        let root = pinned.path();
        let installing = self.install(&root, system_script, pins, log);
        pinned.folder.build_once(log, installing).await?;
        Ok(pinned)
    }

    async fn install(
        &self,
        root: &Path,
        system_script: Option<&str>,
        pins: Pins<'_>,
        log: &BuildLog,
    ) -> Result<(), Failure> {
        self.copy_to(root, log).await?;
        let builder = Builder::new(root, log).await?;
        if let Some(script) = system_script {
            let failing = "the system packages did not install";
            builder
                .run(script, "install system packages", failing)
                .await?;
        }

        builder.add_file("install.sh", install::SCRIPT)?;
        builder.add_file("requirements.txt", &install::requirements(pins))?;
        let python = pins.python;
        let command = format!(
            "mkdir {DOWNLOADS} && TMPDIR={DOWNLOADS} UV_NO_CACHE=1 \
             UV_PYTHON_INSTALL_DIR=/opt/evalk/python \
             sh {INSTALL}/install.sh {ENVIRONMENT} {python} {INSTALL}/requirements.txt"
        );
        builder
            .run(&command, &install::describe(pins), install::FAILING)
            .await
    }
}

/// Runs a build's commands in a root file system, as its root user, and with the host's network.
pub struct Builder<'a> {
    root: &'a Path,
    /// Whether the commands may change the root file system.
    pub is_writable: bool,
    /// The folder that holds the tree. Commands start in that tree.
    pub files: Option<&'a Path>,
    pub variables: BTreeMap<String, String>,
    /// Its folder `install` is mounted as [`INSTALL`].
    scratch: TempDir,
    log: &'a BuildLog,
}

impl<'a> Builder<'a> {
    pub async fn new(root: &'a Path, log: &'a BuildLog) -> Result<Self, Failure> {
        let cannot_prepare = failed("prepare a build");
        let scratch = TempDir::with_prefix("evalk-build-").map_err(&cannot_prepare)?;
        let install = scratch.path().join("install");
        fs::create_dir(&install).map_err(&cannot_prepare)?;

        let access = IndexAccess::of_this_host().await;
        if let Some(certificates) = &access.certificates {
            fs::copy(certificates, install.join("certificates.pem")).map_err(&cannot_prepare)?;
        }
        Ok(Self {
            root,
            is_writable: true,
            files: None,
            variables: access.variables_with(&Path::new(INSTALL).join("certificates.pem")),
            scratch,
            log,
        })
    }

    /// Commands find it in [`INSTALL`].
    pub fn add_file(&self, name: &str, text: &str) -> Result<(), Failure> {
        let path = self.scratch.path().join("install").join(name);
        fs::write(path, text).map_err(failed("prepare a build"))
    }

    /// `what` names the script in the log. `failing` begins the error if it fails.
    pub async fn run(&self, script: &str, what: &str, failing: &str) -> Result<(), Failure> {
        let scratch = self.scratch.path();
        let mut command = host_command::new(PROGRAM);
        program::add_exec(&mut command, scratch).map_err(failed("prepare a build"))?;
        if !rustix::process::geteuid().is_root() {
            // This maps the user to root and no more, which every host with user namespaces allows.
            command.args(["--fakeroot", "--ignore-subuid", "--ignore-fakeroot-command"]);
        }
        if self.is_writable {
            command.arg("--writable");
        }

        program::mount_read_only(&mut command, &scratch.join("install"), INSTALL);
        if let Some(files) = self.files {
            program::mount(&mut command, files, ROOT);
            command.args(["--pwd", TREE]);
        }
        program::use_environment(&mut command);
        for (name, value) in &self.variables {
            program::set_variable(&mut command, name, value);
        }
        command.arg(self.root).args(["/bin/sh", "-c", script]);
        host_command::run(command, what, failing, self.log).await
    }
}
