//! A home's pinned environments. Each is built once, and shared by all the tasks with those pins.

use std::fs;
use std::path::{Path, PathBuf};

use crate::foundation::outcome::Failure;
use crate::host::executor::BuildLog;
use crate::host::executor::host_command::{self, failed};
use crate::host::executor::install::{self, IndexAccess};
use crate::host::executor::kept_folder::KeptFolder;
use crate::input::task::{Pins, Task};

pub struct PinnedEnvironment(KeptFolder);

impl PinnedEnvironment {
    pub async fn find_or_build(
        environments: &Path,
        task: &Task,
        pins: Pins<'_>,
        log: &BuildLog,
    ) -> Result<Self, Failure> {
        let environment = Self(KeptFolder::hold(environments, &install::key(pins))?);
        // Its Python is a link to one of the host's, which may have been removed since.
        if environment.0.is_built() && !environment.programs().join("python3").exists() {
            environment.0.mark_unbuilt();
        }
        let installing = environment.install(task, pins, log);
        environment.0.build_once(log, installing).await?;
        Ok(environment)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// The folder to put first on the `PATH`.
    pub fn programs(&self) -> PathBuf {
        self.0.path().join("bin")
    }

    async fn install(&self, task: &Task, pins: Pins<'_>, log: &BuildLog) -> Result<(), Failure> {
        let folder = self.0.path();
        let requirements = folder.join("requirements.txt");
        fs::write(&requirements, install::requirements(pins))
            .map_err(failed("build a pinned environment"))?;

        let mut command = host_command::new("/bin/sh");
        command.args(["-c", install::SCRIPT, "install.sh"]);
        command.arg(folder).arg(pins.python).arg(&requirements);
        // In the user's own project, uv would read that project's settings.
        command.current_dir(folder);
        command.envs(IndexAccess::of_this_host().await.host_variables());
        command.envs(task.image.args.get_key_value(install::REHEARSAL));
        host_command::run(command, &install::describe(pins), install::FAILING, log).await
    }
}
