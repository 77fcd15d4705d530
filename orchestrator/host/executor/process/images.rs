//! The process executor's images: the files of a tree, and the environment that goes with it.
//!
//! They last only as long as the executor, since nothing says when the host has changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::process::Command;

use super::pinned::PinnedEnvironment;
use super::{access, environment};
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::Failure;
use crate::host::executor::folder_images::{ARM, FolderImages};
use crate::host::executor::host_command::{self, failed};
use crate::host::executor::install::{self, IndexAccess, engine};
use crate::host::executor::kept_folder::KeptFolder;
use crate::host::executor::workspace::Manifest;
use crate::host::executor::{BaseRequest, BuildLog, ImageBuilder, ImageId, Isolation, Sandbox};
use crate::host::instance::Instance;
use crate::input::hub;
use crate::input::task::{Engine, Task};
use crate::trees::git::TreeId;

/// The name of the environment that is whatever this host has installed.
const HOST_ENVIRONMENT: &str = "host";
/// Among the home's environments, the folder that keeps the engines' wheels and compiler cache.
const DOWNLOADS: &str = "downloads";

pub struct ProcessImages {
    pub folders: FolderImages<Environment>,
    /// Where the home keeps its pinned environments.
    environments: PathBuf,
    has_landlock: bool,
    /// What no isolated launch may reach, wherever it lies.
    secrets: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Environment {
    /// Without one, commands use whatever the host has installed.
    pub pinned: Option<PinnedEnvironment>,
    /// The engine that has been installed beside the tree.
    pub engine: Option<Engine>,
    /// The programs and libraries that a launch may read. `None` if it is not isolated.
    pub installed: Option<Vec<PathBuf>>,
}

impl ProcessImages {
    pub fn new(home: &Home, instance: &Instance, has_landlock: bool) -> Result<Self> {
        let mut secrets = hub::private_paths();
        secrets.extend([home.path().into(), home.main_path().into()]);
        Ok(Self {
            has_landlock,
            secrets,
            folders: FolderImages::new(instance)?,
            environments: home.environments(),
        })
    }

    pub fn isolation(&self, task: &Task) -> Isolation {
        if self.has_landlock && task.asks_for_isolation() {
            Isolation::Landlock
        } else {
            Isolation::None
        }
    }

    async fn readable_by(&self, task: &Task, pinned: Option<&PinnedEnvironment>) -> Vec<PathBuf> {
        let python = match pinned {
            Some(pinned) => Command::new(pinned.programs().join("python")),
            None => Command::new(task.interpreter()),
        };
        // A task's repository holds the human's commit.
        let mut secrets = self.secrets.clone();
        secrets.push(task.repo.clone().into());

        let mut readable = access::installed(python, &secrets).await;
        readable.extend(pinned.map(|pinned| pinned.folder().into()));
        readable
    }

    /// Returns `files` with the engine installed among them.
    ///
    /// That is done in the arms' own folder, since a build folder holds absolute paths.
    async fn with_engine(
        &self,
        files: &Manifest,
        engine: Engine,
        programs: &Path,
        request: BaseRequest<'_>,
        log: &BuildLog,
    ) -> Result<Manifest, Failure> {
        let cannot_install = failed("install the engine");
        let restored = self.folders.workspace().restore(ARM, files);
        let root = restored.map_err(&cannot_install)?;
        let downloads = KeptFolder::hold(&self.environments, DOWNLOADS)?;

        let mut command = host_command::new(programs.join("python"));
        // Without -I, the tree's own modules could shadow those of the standard library.
        command.args(["-I", "-u", "-c", engine::SCRIPT]);
        command.current_dir(root.join("tree"));
        environment::use_pinned(command.as_std_mut(), programs.into()).map_err(&cannot_install)?;
        command.envs(IndexAccess::of_this_host().await.host_variables());
        command.envs(engine::variables(
            request.task,
            engine,
            request.any_arm_rebuilds,
        ));
        command.env("DOWNLOADS", downloads.path());
        host_command::run(command, &engine::describe(engine), engine::FAILING, log).await?;

        self.folders
            .workspace()
            .capture(ARM)
            .map_err(cannot_install)
    }
}

impl ImageBuilder for ProcessImages {
    async fn environment_key(&self, task: &Task, _parent: &TreeId) -> Result<String, Failure> {
        Ok(match self.isolation(task) {
            Isolation::None => HOST_ENVIRONMENT.into(),
            isolation => format!("{HOST_ENVIRONMENT}+{isolation}"),
        })
    }

    async fn base(&self, request: BaseRequest<'_>, log: &BuildLog) -> Result<ImageId, Failure> {
        let task = request.task;
        log.set_detail("copying the parent's tree");
        let imported = self.folders.workspace().import(request.parent);
        let mut files = imported.map_err(failed("copy a tree"))?;

        let mut name = HOST_ENVIRONMENT.to_owned();
        let mut environment = Environment::default();
        if let Some(pins) = task.pins() {
            let pinned =
                PinnedEnvironment::find_or_build(&self.environments, task, pins, log).await?;
            if let Some(engine) = task.engine() {
                let programs = pinned.programs();
                files = self
                    .with_engine(&files, engine, &programs, request, log)
                    .await?;
            }
            name = install::key(pins);
            environment.pinned = Some(pinned);
            environment.engine = task.engine();
        }

        if self.isolation(task) == Isolation::Landlock {
            name += "+landlock";
            let readable = self.readable_by(task, environment.pinned.as_ref()).await;
            environment.installed = Some(readable);
        }

        let key = format!("{name}+{}", request.parent.id());
        Ok(self.folders.keep(&key, files, Arc::new(environment)))
    }

    async fn find(&self, _base: &ImageId, key: &str) -> Option<ImageId> {
        self.folders.find(key)
    }

    async fn save(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure> {
        self.folders.save(sandbox, base, key)
    }
}
