//! All talk with the Docker engine.

mod images;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    AttachContainerOptions, ListContainersOptions, RemoveContainerOptions, WaitContainerOptions,
};
use futures_util::StreamExt;
use tokio_util::io::StreamReader;

pub use self::images::{Image, PARENT_LABEL};
use crate::foundation::error::{Error, Result};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::Runner;

const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// Saving the layer of a native build takes minutes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1800);
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Engine {
    pub version: String,
    pub api_version: String,
    pub runtimes: Vec<String>,
    pub root_folder: Option<PathBuf>,
    pub memory: Option<i64>,
    /// It can keep a container on given cores, which a rootless engine may not.
    pub can_confine: bool,
}

#[derive(Clone)]
pub struct Client {
    docker: Docker,
    engine: Engine,
}

impl Client {
    pub async fn connect() -> Result<Self> {
        let greet = async {
            let docker = Docker::connect_with_defaults()?
                .with_timeout(GREETING_TIMEOUT)
                .negotiate_version()
                .await?;
            let info = docker.info().await?;
            let engine = Engine {
                version: info.server_version.unwrap_or_default(),
                api_version: docker.client_version().to_string(),
                runtimes: info.runtimes.unwrap_or_default().into_keys().collect(),
                root_folder: info.docker_root_dir.map(PathBuf::from),
                can_confine: info.cpu_set == Some(true),
                memory: info.mem_total.filter(|_| info.memory_limit == Some(true)),
            };
            Ok(Self {
                docker: docker.with_timeout(REQUEST_TIMEOUT),
                engine,
            })
        };
        greet
            .await
            .map_err(|error| Error::NoDocker(describe(&error)))
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub async fn host_fault(&self) -> Option<Failure> {
        let problem = match tokio::time::timeout(GREETING_TIMEOUT, self.docker.ping()).await {
            Ok(Ok(_)) => {
                return self
                    .engine
                    .root_folder
                    .as_deref()
                    .and_then(crate::host::disk::host_fault);
            }
            Ok(Err(error)) => describe(&error),
            Err(_) => "it is silent".into(),
        };
        Some(Failure::new(
            Cause::ExecutorLost,
            format!("the Docker engine does not answer: {problem}"),
        ))
    }

    /// Creates a container, connects to the runner in it, and starts it.
    pub async fn run(&self, body: ContainerCreateBody) -> Result<(String, Runner), Failure> {
        let id = self
            .docker
            .create_container(None, body)
            .await
            .map_err(failed("create a container"))?
            .id;
        let start = async {
            let options = AttachContainerOptions {
                stream: true,
                stdin: true,
                stdout: true,
                stderr: true,
                ..Default::default()
            };
            let streams = self
                .docker
                .attach_container(&id, Some(options))
                .await
                .map_err(failed("attach to a container"))?;
            self.docker
                .start_container(&id, None)
                .await
                .map_err(failed("start a container"))?;
            let replies = streams.output.map(|output| match output {
                Ok(LogOutput::StdErr { message }) => {
                    Err(io::Error::other(String::from_utf8_lossy(&message)))
                }
                Ok(output) => Ok(output.into_bytes()),
                Err(error) => Err(io::Error::other(describe(&error))),
            });
            Ok(Runner::new(streams.input, StreamReader::new(replies)))
        };
        match start.await {
            Ok(runner) => Ok((id, runner)),
            Err(failure) => {
                self.remove(&id).await;
                Err(failure)
            }
        }
    }

    /// Uses the freezer of the container's cgroup.
    pub(crate) async fn set_paused(&self, id: &str, is_paused: bool) -> Result<(), Failure> {
        if is_paused {
            self.docker
                .pause_container(id)
                .await
                .map_err(failed("freeze a container"))
        } else {
            self.docker
                .unpause_container(id)
                .await
                .map_err(failed("thaw a container"))
        }
    }

    /// Kills a container and waits until it is gone. One that cannot be reached removes itself when its input closes.
    pub async fn remove(&self, id: &str) {
        let removal = async {
            let options = RemoveContainerOptions {
                force: true,
                v: true,
                ..Default::default()
            };
            // A conflict means that it is removing itself already.
            if let Err(DockerError::DockerResponseServerError {
                status_code: 409, ..
            }) = self.docker.remove_container(id, Some(options)).await
            {
                self.docker
                    .wait_container(
                        id,
                        Some(WaitContainerOptions {
                            condition: "removed".into(),
                        }),
                    )
                    .next()
                    .await;
            }
        };
        let _ = tokio::time::timeout(REMOVAL_TIMEOUT, removal).await;
    }

    /// The containers with this value of a label, each with all its labels.
    pub async fn labelled(
        &self,
        label: &str,
        value: &str,
    ) -> Vec<(String, HashMap<String, String>)> {
        let filters = HashMap::from([("label".into(), vec![format!("{label}={value}")])]);
        let options = ListContainersOptions {
            all: true,
            filters: Some(filters),
            ..Default::default()
        };
        let listed =
            tokio::time::timeout(GREETING_TIMEOUT, self.docker.list_containers(Some(options)))
                .await;
        listed
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|container| container.id.zip(container.labels))
            .collect()
    }
}

fn failed(operation: &str) -> impl Fn(DockerError) -> Failure + '_ {
    move |error| {
        Failure::new(
            Cause::ExecutorFailed,
            format!("Docker could not {operation}: {}", describe(&error)),
        )
    }
}

/// The engine's own words, or else the root of the error's chain.
fn describe(error: &DockerError) -> String {
    match error {
        DockerError::DockerResponseServerError { message, .. }
        | DockerError::DockerStreamError { error: message } => message.clone(),
        _ => crate::foundation::error::root_cause(error),
    }
}
