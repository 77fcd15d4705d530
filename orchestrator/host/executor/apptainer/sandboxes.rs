//! The Apptainer executor's sandboxes: a container each, with the runner as its first process.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::Command;

use super::ApptainerExecutor;
use super::program::{self, DATA, MODELS, PROGRAM, ROOT, RUNNER, TREE};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::folder_images::{ARM, CLIENT};
use crate::host::executor::host_command::failed;
use crate::host::executor::install::engine;
use crate::host::executor::{FILES_FOLDER, Sandbox, SandboxRequest, SandboxStarter, own_files};
use crate::host::slot::{Gpu, procfs};
use crate::input::task::OwnFiles;

/// Every arm has a network of its own, so any port is free.
const PORT: u16 = 8000;
/// The name that the runner's process has once Apptainer has set its container up.
const RUNNER_NAME: &str = "evalk-runner";
const POLL: Duration = Duration::from_millis(20);
/// In a sandbox's temporary folder, the file that takes Apptainer's own complaints.
const ERRORS_FILE: &str = "errors";

impl SandboxStarter for ApptainerExecutor {
    async fn start(
        &self,
        request: SandboxRequest<'_>,
        files: &OwnFiles,
    ) -> Result<Sandbox, Failure> {
        let cannot_start = failed("start a container");
        let name = if request.beside.is_some() {
            CLIENT
        } else {
            ARM
        };
        let id = self.runners.free_id(name);
        let scratch = TempDir::with_prefix(&self.temporary_prefix).map_err(&cannot_start)?;
        let errors = scratch.path().join(ERRORS_FILE);

        let command = self.command(&id, request, files, scratch.path());
        let command = command.map_err(&cannot_start)?;
        let runner = self
            .runners
            .spawn(&id, command, scratch, &request.slot.cores);
        let mut sandbox = Sandbox {
            runner: runner.map_err(&cannot_start)?,
            id,
            port: PORT,
            root: ROOT.into(),
            data: DATA.into(),
            models: MODELS.into(),
        };

        if !self.wait_until_started(&sandbox).await {
            let complaint = fs::read_to_string(errors).unwrap_or_default();
            self.discard(sandbox).await;
            let problem = format!("Apptainer could not start a container: {complaint}");
            return Err(Failure::new(Cause::ExecutorFailed, problem));
        }
        let environment = self.images.folders.environment(request.image);
        if let Some(engine) = environment.map_err(&cannot_start)?.engine {
            engine::add_to_search_paths(&mut sandbox, engine).await?;
        }
        Ok(sandbox)
    }

    async fn discard(&self, sandbox: Sandbox) {
        // When its input closes, the runner exits, and the container ends with it.
        drop(sandbox.runner);
        self.runners.wait_for(&sandbox.id).await;
    }
}

impl ApptainerExecutor {
    fn command(
        &self,
        id: &str,
        request: SandboxRequest,
        files: &OwnFiles,
        scratch: &Path,
    ) -> io::Result<Command> {
        let copy = self.images.folders.copy(request.image, id)?;
        let mut command = match request.beside {
            Some(server) => self.on_network_of(server)?,
            None => Command::new(PROGRAM),
        };
        program::add_exec(&mut command, scratch)?;
        command.args(["--no-init", "--drop-caps", "all", "--pwd", TREE]);
        if request.beside.is_none() {
            command.args(["--net", "--network", "none"]);
        }
        add_gpus(&mut command, &request.slot.gpus);
        program::use_environment(&mut command);

        program::mount(&mut command, &copy.root, ROOT);
        program::mount_read_only(&mut command, &self.runner_path, RUNNER);
        program::mount_read_only(&mut command, &self.data_folder, DATA);
        mount_models(&mut command, request, scratch)?;
        if !files.is_empty() {
            fs::create_dir_all(copy.root.join(FILES_FOLDER))?;
            let folder = own_files::write(files, &self.scratch)?;
            program::mount_read_only(&mut command, &folder, &format!("{ROOT}/{FILES_FOLDER}"));
        }

        command.arg(&copy.environment.root).arg(RUNNER);
        command.args(self.memory.runner_arguments(request));
        command.stderr(File::create(scratch.join(ERRORS_FILE))?);
        command.process_group(0);
        Ok(command)
    }

    /// Apptainer lets only root join a network. So this starts it inside the server's.
    fn on_network_of(&self, server: &Sandbox) -> io::Result<Command> {
        let Some(runner) = self.runner_process(server) else {
            return Err(io::Error::other("the server's container has ended"));
        };
        let mut command = Command::new("nsenter");
        command.arg(format!("--target={runner}"));
        command.args(["--user", "--net", "--preserve-credentials", PROGRAM]);
        Ok(command)
    }

    /// Returns false if Apptainer gave up instead.
    async fn wait_until_started(&self, sandbox: &Sandbox) -> bool {
        while self.runner_process(sandbox).is_none() {
            if self.runners.process_id(&sandbox.id).is_none() {
                return false;
            }
            tokio::time::sleep(POLL).await;
        }
        true
    }

    fn runner_process(&self, sandbox: &Sandbox) -> Option<u32> {
        procfs::descendant_named(self.runners.process_id(&sandbox.id)?, RUNNER_NAME)
    }
}

/// `--nv` offers all the GPUs that the job has, so CUDA is told which are the slot's.
fn add_gpus(command: &mut Command, gpus: &[Gpu]) {
    if !gpus.is_empty() {
        command.arg("--nv");
    }
    let indexes: Vec<&str> = gpus.iter().map(|gpu| gpu.index.as_str()).collect();
    program::set_variable(command, "CUDA_VISIBLE_DEVICES", &indexes.join(","));
    program::set_variable(command, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
}

/// Each model is mounted by itself, so that a patch cannot read the rest of the Hub's cache.
fn mount_models(command: &mut Command, request: SandboxRequest, scratch: &Path) -> io::Result<()> {
    let mount_points = scratch.join("models");
    fs::create_dir(&mount_points)?;
    program::mount(command, &mount_points, MODELS);
    for folder in request.models {
        let name = folder.file_name().unwrap_or_default();
        fs::create_dir_all(mount_points.join(name))?;
        program::mount_read_only(command, folder, &format!("{MODELS}/{}", name.display()));
    }
    Ok(())
}
