//! The executor for hosts without Docker: a sandbox is a folder and a process tree, and keeps nothing in or out.

mod environment;
mod pinned;
mod workspace;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use self::pinned::PinnedEnvironment;
pub(crate) use self::pinned::remove_unused as remove_unused_environments;
use self::workspace::{Manifest, Workspace};
use super::{
    BaseRequest, Executor, ExecutorKind, ImageId, Runner, Sandbox, SandboxRequest, install_runner,
};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::disk;
use crate::host::instance::Instance;
use crate::input::task::Task;
use crate::trees::git::TreeId;

/// Below Linux's ephemeral range, so that no outgoing connection takes the port before the server does.
const PORTS: std::ops::Range<u16> = 20_000..32_000;

struct Image {
    files: Manifest,
    /// Without one, commands use whatever the host has installed.
    environment: Option<Arc<PinnedEnvironment>>,
}

pub struct ProcessExecutor {
    runner: PathBuf,
    data: PathBuf,
    environments: PathBuf,
    temporary_prefix: String,
    workspace: RefCell<Workspace>,
    /// Images last only as long as the executor, since nothing says when the host under them has changed.
    images: RefCell<HashMap<String, Image>>,
    /// Each live sandbox's runner and temporary folder.
    running: RefCell<HashMap<String, (Child, TempDir)>>,
}

impl ProcessExecutor {
    pub fn new(home: &Home, owner: &Instance) -> Result<Self> {
        Ok(Self {
            runner: install_runner(home)?,
            data: home.folder(Folder::Data)?,
            environments: home.environments(),
            temporary_prefix: owner.temporary_prefix(),
            workspace: Workspace::new_in(owner.folder())
                .map_err(Error::writing(owner.folder()))?
                .into(),
            images: RefCell::default(),
            running: RefCell::default(),
        })
    }

    fn spawn(&self, request: SandboxRequest) -> io::Result<Sandbox> {
        // Every arm runs at the same path, as it would in a container: build folders and caches hold absolute paths.
        let id = &self.free_name(if request.beside.is_some() {
            "evalk-client"
        } else {
            "evalk-arm"
        });
        let images = self.images.borrow();
        let image = images
            .get(&request.image.0)
            .ok_or_else(|| io::Error::other("there is no such image"))?;
        let root = self.workspace.borrow_mut().restore(id, &image.files)?;
        // Not under the home: the path of a Unix socket, which engines make here, has at most 107 bytes.
        let scratch = TempDir::with_prefix(&self.temporary_prefix)?;
        let mut command = Command::new(&self.runner);
        environment::set(command.as_std_mut(), scratch.path(), &request.slot.gpus)?;
        if let Some(pinned) = &image.environment {
            environment::use_pinned(command.as_std_mut(), pinned.programs())?;
        }
        let mut child = command
            .arg(request.limit.as_secs().to_string())
            .current_dir(root.join("tree"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // Ctrl-C is for evalk, which then ends the launch in order.
            .process_group(0)
            .spawn()?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .expect("both were piped");
        // The runner starts nothing before its first request.
        let confined = request.slot.cores.confine(child.id());
        self.running
            .borrow_mut()
            .insert(id.into(), (child, scratch));
        confined?;
        Ok(Sandbox {
            id: id.into(),
            runner: Runner::new(input, output),
            port: request
                .beside
                .map_or_else(free_port, |server| Ok(server.port))?,
            root: root.to_string_lossy().into_owned(),
            data: self.data.to_string_lossy().into_owned(),
            models: crate::input::hub::model_cache()
                .to_string_lossy()
                .into_owned(),
        })
    }

    /// The name itself, unless arms are taking turns.
    fn free_name(&self, name: &str) -> String {
        let numbered = (2..).map(|number| format!("{name}-{number}"));
        let mut names = std::iter::once(name.to_owned()).chain(numbered);
        names
            .find(|name| !self.running.borrow().contains_key(name))
            .expect("there is no last number")
    }

    fn keep(
        &self,
        key: &str,
        files: io::Result<Manifest>,
        environment: Option<Arc<PinnedEnvironment>>,
    ) -> Result<ImageId, Failure> {
        let files = files.map_err(failed("copy a tree"))?;
        self.images
            .borrow_mut()
            .insert(key.into(), Image { files, environment });
        Ok(ImageId(key.into()))
    }

    async fn wait_for(&self, id: &str) {
        let running = self.running.borrow_mut().remove(id);
        if let Some((mut runner, _scratch)) = running {
            let _ = runner.wait().await;
        }
    }
}

impl Executor for ProcessExecutor {
    const KIND: ExecutorKind = ExecutorKind::Process;

    async fn environment(&self, _task: &Task, _parent: &TreeId) -> Result<String, Failure> {
        Ok("host".into())
    }

    async fn base_image(
        &self,
        BaseRequest { task, parent, .. }: BaseRequest<'_>,
    ) -> Result<ImageId, Failure> {
        let (name, environment) = match task.pins() {
            Some(pins) => {
                let environment =
                    PinnedEnvironment::find_or_build(&self.environments, pins).await?;
                (super::install::key(pins), Some(Arc::new(environment)))
            }
            None => ("host".into(), None),
        };
        self.keep(
            &format!("{name}+{}", parent.id()),
            self.workspace.borrow_mut().import(parent),
            environment,
        )
    }

    async fn find_image(&self, _base: &ImageId, key: &str) -> Option<ImageId> {
        self.images
            .borrow()
            .contains_key(key)
            .then(|| ImageId(key.into()))
    }

    async fn save_image(
        &self,
        sandbox: &Sandbox,
        base: &ImageId,
        key: &str,
    ) -> Result<ImageId, Failure> {
        let environment = self
            .images
            .borrow()
            .get(&base.0)
            .and_then(|base| base.environment.clone());
        self.keep(
            key,
            self.workspace.borrow_mut().capture(&sandbox.id),
            environment,
        )
    }

    async fn start(&self, request: SandboxRequest<'_>) -> Result<Sandbox, Failure> {
        self.spawn(request).map_err(failed("start a launch"))
    }

    async fn discard(&self, Sandbox { id, runner, .. }: Sandbox) {
        drop(runner);
        self.wait_for(&id).await;
    }

    async fn trouble(&self) -> Option<Failure> {
        disk::host_fault(self.workspace.borrow().path())
            .or_else(|| disk::host_fault(&std::env::temp_dir()))
    }

    async fn clean_up(&self) {
        let ids: Vec<_> = self.running.borrow().keys().cloned().collect();
        for id in ids {
            self.wait_for(&id).await;
        }
    }
}

/// Two vLLM servers on one port both start and split the requests, so the port must be free beforehand.
fn free_port() -> io::Result<u16> {
    let candidates = std::iter::repeat_with(|| rand::random_range(PORTS)).take(100);
    let mut free =
        candidates.filter(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
    free.next()
        .ok_or_else(|| io::Error::other("no port is free"))
}

fn failed(operation: &str) -> impl Fn(io::Error) -> Failure + '_ {
    move |error| {
        Failure::new(
            Cause::ExecutorFailed,
            format!("cannot {operation}: {error}"),
        )
    }
}
