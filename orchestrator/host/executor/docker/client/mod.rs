//! The only code that talks to the Docker engine.

mod build;
mod containers;
mod image_store;
mod images;
mod pull;
mod settings;

use std::path::PathBuf;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as DockerError;

pub use self::build::ImageBuild;
pub use self::images::Image;
use crate::foundation::error::{Error, Result, root_cause};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::disk;

const USUAL_ADDRESS: &str = "unix:///var/run/docker.sock";
const FIRST_PODMAN_WITH_GPUS: [u32; 2] = [5, 4];
/// For requests that a working engine answers at once.
const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// Saving the layer of a native build takes minutes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1800);

/// What the engine says about itself.
#[derive(Clone, Debug)]
pub struct Engine {
    pub version: String,
    pub api_version: String,
    pub runtimes: Vec<String>,
    /// Where it keeps its images and containers.
    pub root_folder: Option<PathBuf>,
    /// The host's memory in bytes, if the engine can limit a container's.
    pub memory: Option<i64>,
    /// It can keep a container on given cores. A rootless engine may be unable to.
    pub can_confine: bool,
}

/// How an engine takes a request for GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuAccess {
    /// Docker's way.
    NvidiaHook,
    /// Podman's way: by the names of the Container Device Interface.
    DeviceInterface,
    /// An older Podman would start the container without them, and say nothing.
    Ignored,
}

#[derive(Clone)]
pub struct Client {
    docker: Docker,
    engine: Engine,
    is_podman: bool,
}

impl Client {
    pub async fn connect() -> Result<Self> {
        let address = settings::engine_address().map_err(Error::NoDocker)?;
        Self::greet(address)
            .await
            .map_err(|error| Error::NoDocker(describe(&error)))
    }

    async fn greet(address: Option<String>) -> Result<Self, DockerError> {
        let address = address.as_deref().unwrap_or(USUAL_ADDRESS);
        let docker = Docker::connect_with_host(address)?.with_timeout(GREETING_TIMEOUT);
        let docker = docker.negotiate_version().await?;
        let info = docker.info().await?;
        let can_limit_memory = info.memory_limit.unwrap_or(false);
        let root_folder = image_store::folder(&info);
        let engine = Engine {
            version: info.server_version.unwrap_or_default(),
            api_version: docker.client_version().to_string(),
            runtimes: info.runtimes.unwrap_or_default().into_keys().collect(),
            root_folder,
            memory: if can_limit_memory {
                info.mem_total
            } else {
                None
            },
            can_confine: info.cpu_set.unwrap_or(false),
        };
        let driver = info.driver.unwrap_or_default();
        tracing::debug!(
            "connected to Docker {}, whose storage driver is {driver}",
            engine.version
        );
        let parts = docker.version().await?.components.unwrap_or_default();
        Ok(Self {
            is_podman: parts.iter().any(|part| part.name.starts_with("Podman")),
            docker: docker.with_timeout(REQUEST_TIMEOUT),
            engine,
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn gpu_access(&self) -> GpuAccess {
        if !self.is_podman {
            return GpuAccess::NvidiaHook;
        }
        let numbers = self
            .engine
            .version
            .split('.')
            .map_while(|part| part.parse::<u32>().ok());
        if numbers.lt(FIRST_PODMAN_WITH_GPUS) {
            GpuAccess::Ignored
        } else {
            GpuAccess::DeviceInterface
        }
    }

    /// Finds out whether the engine has stopped answering, or its disk is full.
    pub(crate) async fn host_fault(&self) -> Option<Failure> {
        let Ok(reply) = tokio::time::timeout(GREETING_TIMEOUT, self.docker.ping()).await else {
            return Some(engine_lost("it is silent"));
        };
        if let Err(error) = reply {
            return Some(engine_lost(&describe(&error)));
        }
        disk::host_fault(self.engine.root_folder.as_deref()?)
    }
}

fn engine_lost(problem: &str) -> Failure {
    Failure::new(
        Cause::ExecutorLost,
        format!("the Docker engine does not answer: {problem}"),
    )
}

/// For `map_err`. `operation` finishes the sentence "Docker could not ...".
fn failed(operation: &str) -> impl Fn(DockerError) -> Failure + '_ {
    move |error| {
        let problem = format!("Docker could not {operation}: {}", describe(&error));
        Failure::new(Cause::ExecutorFailed, problem)
    }
}

/// The engine's own words, or else the root of the error's chain.
fn describe(error: &DockerError) -> String {
    match error {
        DockerError::DockerResponseServerError { message, .. } => message.clone(),
        DockerError::DockerStreamError { error } => error.clone(),
        _ => root_cause(error),
    }
}
