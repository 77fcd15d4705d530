//! The Apptainer executor's images. All are kept in the home, so a Slurm job finds them made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::base;
use super::layers::{Builder, ROOT_FOLDER, RootFolder};
use super::program::INSTALL;
use crate::foundation::digest;
use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::folder_images::FolderImages;
use crate::host::executor::host_command::failed;
use crate::host::executor::install::{self, engine};
use crate::host::executor::kept_folder::KeptFolder;
use crate::host::executor::{BaseRequest, BuildLog, ImageBuilder, ImageId, Sandbox};
use crate::host::instance::Instance;
use crate::input::task::{Engine, Task};
use crate::trees::git::TreeId;

/// In a task's kept folder, what its base image has under `/evalk`. Each arm's is beside it.
const BASE_FILES: &str = "base";

pub struct ApptainerImages {
    pub folders: FolderImages<Environment>,
    /// Where the home keeps root file systems and trees.
    shelf: PathBuf,
}

/// What all the images of one task share.
pub struct Environment {
    pub root: PathBuf,
    pub engine: Option<Engine>,
    kept: KeptFolder,
    /// Keeps `evalk gc` from removing the root file system.
    _shared_root: RootFolder,
}

/// What a task does to its root file system and its tree. Its hash is part of each result's key.
#[derive(Serialize)]
struct Recipe {
    /// The variables for the engine's installation, if the task has an engine.
    engine: Option<BTreeMap<String, String>>,
    /// Each of these may change the root file system.
    setup: Vec<String>,
    scripts: [&'static str; 3],
}

impl Recipe {
    fn new(task: &Task, any_arm_rebuilds: bool) -> Result<Self, Failure> {
        if task.image.dockerfile.is_some() && (task.engine().is_none() || task.pins().is_none()) {
            let problem = "Apptainer cannot run the task's Dockerfile; give the task \
                           `requirements` and `setup`, or build it elsewhere and give --image";
            return Err(Failure::new(Cause::ImageUnavailable, problem));
        }

        let mut setup = Vec::new();
        if task.image.ready_made
            && let Some(module) = &task.engine_module
        {
            setup.push(format!(
                "{} {INSTALL}/adopt.py {module}",
                task.interpreter()
            ));
        }
        setup.extend(task.image.setup.iter().cloned());
        Ok(Self {
            engine: task
                .engine()
                .map(|name| engine::variables(task, name, any_arm_rebuilds)),
            setup,
            scripts: [install::SCRIPT, engine::SCRIPT, install::ADOPT_SCRIPT],
        })
    }
}

impl ApptainerImages {
    pub fn new(home: &Home, instance: &Instance) -> Result<Self> {
        Ok(Self {
            folders: FolderImages::new(instance)?,
            shelf: home.environments(),
        })
    }

    /// Fills a task's kept folder. Only a task with setup commands needs a root of its own.
    async fn build(
        &self,
        folder: &Path,
        shared_root: &RootFolder,
        recipe: &Recipe,
        request: BaseRequest<'_>,
        log: &BuildLog,
    ) -> Result<(), Failure> {
        log.set_detail("copying the parent's tree");
        let files = folder.join(BASE_FILES);
        let cannot_copy = failed("copy a tree");
        let tree = self.folders.workspace().import(request.parent);
        let tree = tree.map_err(&cannot_copy)?;
        let restored = self.folders.workspace().restore(&files, &tree);
        restored.map_err(&cannot_copy)?;
        if recipe.engine.is_none() && recipe.setup.is_empty() {
            return Ok(());
        }

        let root = root_of(folder, shared_root, recipe);
        if !recipe.setup.is_empty() {
            shared_root.copy_to(&root, log).await?;
        }
        let mut builder = Builder::new(&root, log).await?;
        builder.is_writable = !recipe.setup.is_empty();
        builder.files = Some(&files);
        builder.add_file("engine.py", engine::SCRIPT)?;
        builder.add_file("adopt.py", install::ADOPT_SCRIPT)?;

        if let Some(variables) = &recipe.engine {
            builder.variables.extend(variables.clone());
            let command = format!("UV_NO_CACHE=1 python -u {INSTALL}/engine.py");
            builder
                .run(&command, "install the engine", engine::FAILING)
                .await?;
        }
        for command in &recipe.setup {
            let failing = "the base image did not build";
            builder.run(command, command, failing).await?;
        }
        Ok(())
    }
}

fn root_of(folder: &Path, shared_root: &RootFolder, recipe: &Recipe) -> PathBuf {
    if recipe.setup.is_empty() {
        shared_root.path()
    } else {
        folder.join(ROOT_FOLDER)
    }
}

impl ImageBuilder for ApptainerImages {
    async fn environment_key(&self, task: &Task, parent: &TreeId) -> Result<String, Failure> {
        // As under Docker, a sample with a native patch does not change the others' keys.
        let recipe = Recipe::new(task, false)?;
        let log = BuildLog::new("fetching the image to build on");
        let base = base::find_or_fetch(&self.shelf, &task.image.base, &log).await?;
        Ok(format!(
            "apptainer:{}",
            digest::key(&(base.id, recipe, parent))
        ))
    }

    async fn base(&self, request: BaseRequest<'_>, log: &BuildLog) -> Result<ImageId, Failure> {
        let task = request.task;
        let recipe = Recipe::new(task, request.any_arm_rebuilds)?;
        let mut shared_root = base::find_or_fetch(&self.shelf, &task.image.base, log).await?;
        if let Some(pins) = task.pins() {
            shared_root = shared_root.with_pins(&self.shelf, task, pins, log).await?;
        }

        let key = digest::key(&(&shared_root.id, &recipe, request.parent.id()));
        let kept = KeptFolder::hold(&self.shelf, &key)?;
        let building = self.build(kept.path(), &shared_root, &recipe, request, log);
        kept.build_once(log, building).await?;

        let files = kept.path().join(BASE_FILES);
        let environment = Environment {
            root: root_of(kept.path(), &shared_root, &recipe),
            engine: task.engine(),
            kept,
            _shared_root: shared_root,
        };
        let image = self.folders.adopt(&key, &files, Arc::new(environment));
        image.map_err(failed("read an image in the home"))
    }

    async fn find(&self, base: &ImageId, key: &str) -> Option<ImageId> {
        if let Some(image) = self.folders.find(key) {
            return Some(image);
        }
        let environment = self.folders.environment(base).ok()?;
        let folder = environment.kept.path().join(key);
        self.folders.adopt(key, &folder, environment).ok()
    }

    async fn save(&self, sandbox: &Sandbox, base: &ImageId, key: &str) -> Result<ImageId, Failure> {
        let cannot_keep = failed("keep an image in the home");
        let image = self.folders.save(sandbox, base, key)?;
        let environment = self.folders.environment(base).map_err(&cannot_keep)?;
        let folder = environment.kept.path().join(key);
        self.folders.export(&image, &folder).map_err(&cannot_keep)?;
        Ok(image)
    }
}
