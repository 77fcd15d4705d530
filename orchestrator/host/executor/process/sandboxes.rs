//! The process executor's sandboxes: the runner as a child process, in a copy of an image.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::process::Command;

use super::{ProcessExecutor, access, environment};
use crate::foundation::outcome::Failure;
use crate::host::executor::folder_images::{ARM, CLIENT};
use crate::host::executor::host_command::failed;
use crate::host::executor::install::engine;
use crate::host::executor::{Sandbox, SandboxRequest, SandboxStarter, copy_own_files};
use crate::input::hub::model_cache;
use crate::input::task::OwnFiles;

/// Below Linux's ephemeral range, so that no outgoing connection takes a port before the server.
const PORTS: Range<u16> = 20_000..32_000;
const PORT_TRIES: usize = 100;

impl SandboxStarter for ProcessExecutor {
    async fn start(
        &self,
        request: SandboxRequest<'_>,
        files: &OwnFiles,
    ) -> Result<Sandbox, Failure> {
        let cannot_start = failed("start a launch");
        let mut sandbox = self.spawn(request).map_err(&cannot_start)?;
        let environment = self.images.folders.environment(request.image);
        if let Some(engine) = environment.map_err(&cannot_start)?.engine {
            engine::add_to_search_paths(&mut sandbox, engine).await?;
        }
        copy_own_files(self, sandbox, files).await
    }

    async fn discard(&self, sandbox: Sandbox) {
        // When its input closes, the runner ends everything that it started, and exits.
        drop(sandbox.runner);
        self.runners.wait_for(&sandbox.id).await;
    }
}

impl ProcessExecutor {
    fn spawn(&self, request: SandboxRequest) -> io::Result<Sandbox> {
        // Build folders and caches hold absolute paths, so every arm runs at the same path, as it
        // would in a container. Only arms that take turns need a path each.
        let id = match request.beside {
            Some(_) => self.runners.free_id(CLIENT),
            None => self.runners.free_id(ARM),
        };
        let copy = self.images.folders.copy(request.image, &id)?;
        // Engines make Unix sockets here. A socket's path has at most 107 bytes, and the home's
        // path may be long.
        let scratch = TempDir::with_prefix(&self.temporary_prefix)?;

        let mut command = Command::new(&self.runner_path);
        command.arg("--keep").stderr(Stdio::null());
        command.args(self.memory.runner_arguments(request));
        if let Some(installed) = &copy.environment.installed {
            let readable = installed
                .iter()
                .chain(request.models)
                .chain([&self.data_folder]);
            command.args(access::arguments("--read", readable));

            let mut writable = access::devices(request.slot);
            writable.extend([copy.root.clone(), scratch.path().into()]);
            command.args(access::arguments("--write", &writable));
        }
        command.current_dir(copy.root.join("tree"));
        environment::set(command.as_std_mut(), scratch.path(), &request.slot.gpus)?;
        if let Some(pinned) = &copy.environment.pinned {
            environment::use_pinned(command.as_std_mut(), pinned.programs())?;
        }
        let runner = self
            .runners
            .spawn(&id, command, scratch, &request.slot.cores)?;

        let port = match request.beside {
            Some(server) => server.port,
            None => free_port()?,
        };
        Ok(Sandbox {
            id,
            runner,
            port,
            root: copy.root.to_string_lossy().into_owned(),
            data: self.data_folder.to_string_lossy().into_owned(),
            models: model_cache().to_string_lossy().into_owned(),
        })
    }
}

/// Two vLLM servers on one port both start, and each gets some of the requests. So the port must be
/// known to be free beforehand.
fn free_port() -> io::Result<u16> {
    for _ in 0..PORT_TRIES {
        let port = rand::random_range(PORTS);
        if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return Ok(port);
        }
    }
    Err(io::Error::other("no port is free"))
}
