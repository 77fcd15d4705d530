//! The engine's operations on containers.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    AttachContainerOptions, ListContainersOptions, RemoveContainerOptions, WaitContainerOptions,
};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::{Client, GREETING_TIMEOUT, describe, failed};
use crate::foundation::outcome::Failure;
use crate::host::executor::Runner;

const REMOVAL_TIMEOUT: Duration = Duration::from_secs(120);
/// The engine's answer when a container is removing itself already.
const CONFLICT: u16 = 409;

impl Client {
    /// Creates a container, connects to the runner in it, and starts it. Returns its id too.
    pub async fn run(&self, body: ContainerCreateBody) -> Result<(String, Runner), Failure> {
        let created = self.docker.create_container(None, body).await;
        let id = created.map_err(failed("create a container"))?.id;
        match self.attach_and_start(&id).await {
            Ok(runner) => Ok((id, runner)),
            Err(failure) => {
                self.remove(&id).await;
                Err(failure)
            }
        }
    }

    async fn attach_and_start(&self, id: &str) -> Result<Runner, Failure> {
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = self.docker.attach_container(id, Some(options)).await;
        let streams = attached.map_err(failed("attach to a container"))?;
        let started = self.docker.start_container(id, None).await;
        started.map_err(failed("start a container"))?;

        let replies = StreamReader::new(streams.output.map(runners_reply));
        Ok(Runner::new(streams.input, replies))
    }

    /// Uses the freezer of the container's cgroup.
    pub(crate) async fn pause(&self, id: &str) -> Result<(), Failure> {
        let paused = self.docker.pause_container(id).await;
        paused.map_err(failed("freeze a container"))
    }

    pub(crate) async fn unpause(&self, id: &str) -> Result<(), Failure> {
        let unpaused = self.docker.unpause_container(id).await;
        unpaused.map_err(failed("thaw a container"))
    }

    /// Kills a container and waits until it is gone.
    ///
    /// This cannot fail: a container that is out of reach removes itself when its input closes.
    pub async fn remove(&self, id: &str) {
        if timeout(REMOVAL_TIMEOUT, self.remove_and_wait(id))
            .await
            .is_err()
        {
            tracing::debug!("gave up waiting for Docker to remove the container {id}");
        }
    }

    async fn remove_and_wait(&self, id: &str) {
        let options = RemoveContainerOptions {
            force: true,
            v: true,
            ..Default::default()
        };
        let removed = self.docker.remove_container(id, Some(options)).await;
        if let Err(DockerError::DockerResponseServerError {
            status_code: CONFLICT,
            ..
        }) = removed
        {
            let options = WaitContainerOptions {
                condition: "removed".into(),
            };
            self.docker.wait_container(id, Some(options)).next().await;
        }
    }

    /// The ids of the containers with this value of a label, each with all its labels. The list is
    /// empty if the engine does not answer.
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
        let listing = self.docker.list_containers(Some(options));
        let Ok(Ok(containers)) = timeout(GREETING_TIMEOUT, listing).await else {
            return Vec::new();
        };
        containers
            .into_iter()
            .filter_map(|container| container.id.zip(container.labels))
            .collect()
    }
}

/// The runner replies on standard output. Anything on standard error says why it has died.
fn runners_reply(output: Result<LogOutput, DockerError>) -> io::Result<Bytes> {
    match output {
        Ok(LogOutput::StdErr { message }) => {
            Err(io::Error::other(String::from_utf8_lossy(&message)))
        }
        Ok(output) => Ok(output.into_bytes()),
        Err(error) => Err(io::Error::other(describe(&error))),
    }
}
