//! All talk with the Docker engine.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::models::{ContainerConfig, ContainerCreateBody};
use bollard::query_parameters::{
    AttachContainerOptions, BuildImageOptions, CommitContainerOptions, CreateImageOptions, ListContainersOptions,
    RemoveContainerOptions, WaitContainerOptions,
};
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::error::{Error, Result};
use crate::executor::capture::Capture;
use crate::executor::{ImageId, Runner};
use crate::outcome::{Cause, Failure};
use crate::parse::{Lines, diagnose, last_words};

const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// Saving the layer of a native build takes minutes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1800);
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Engine {
    pub version: String,
    pub api_version: String,
    pub runtimes: Vec<String>,
    pub root_folder: Option<String>,
    pub memory: Option<i64>,
}

pub struct Client {
    docker: Docker,
    engine: Engine,
}

impl Client {
    pub async fn connect() -> Result<Self> {
        let greet = async {
            let docker = Docker::connect_with_defaults()?.with_timeout(GREETING_TIMEOUT).negotiate_version().await?;
            let info = docker.info().await?;
            let engine = Engine {
                version: info.server_version.unwrap_or_default(),
                api_version: docker.client_version().to_string(),
                runtimes: info.runtimes.unwrap_or_default().into_keys().collect(),
                root_folder: info.docker_root_dir,
                memory: info.mem_total.filter(|_| info.memory_limit == Some(true)),
            };
            Ok(Self { docker: docker.with_timeout(REQUEST_TIMEOUT), engine })
        };
        greet.await.map_err(|error| Error::NoDocker(describe(&error)))
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub async fn find_image(&self, reference: &str) -> Option<ImageId> {
        self.docker.inspect_image(reference).await.ok()?.id.map(ImageId)
    }

    pub async fn find_or_pull(&self, reference: &str) -> Result<ImageId, Failure> {
        if let Some(image) = self.find_image(reference).await {
            return Ok(image);
        }
        // With no tag at all, the engine pulls every tag of the repository.
        let is_tagged = reference.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let tag = (!is_tagged).then(|| "latest".into());
        let options = CreateImageOptions { from_image: Some(reference.into()), tag, ..Default::default() };
        let pulled = self.docker.create_image(Some(options), None, None).try_for_each(async |_| Ok(())).await;
        let problem = pulled.err().map_or("it is gone".into(), |error| describe(&error));
        let unavailable =
            || Failure::new(Cause::ImageUnavailable, format!("cannot pull the image {reference}: {problem}"));
        self.find_image(reference).await.ok_or_else(unavailable)
    }

    pub async fn build(
        &self,
        tag: &str,
        context: std::fs::File,
        args: HashMap<String, String>,
    ) -> Result<ImageId, Failure> {
        let options = BuildImageOptions {
            t: Some(tag.into()),
            buildargs: Some(args),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let body = bollard::body_try_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(context), 1 << 20));
        let mut progress = self.docker.build_image(options, None, Some(body));
        let mut log = Capture::default();
        let unavailable =
            |why: String| Failure::new(Cause::ImageUnavailable, format!("the base image did not build: {why}"));
        while let Some(step) = progress.next().await {
            match step {
                Ok(info) => log.push(
                    info.stream
                        .filter(|text| !text.starts_with("Removing intermediate"))
                        .unwrap_or_default()
                        .as_bytes(),
                ),
                Err(error) => {
                    let lines = Lines::new(&log.take().bytes);
                    if let Some((_, problem)) =
                        lines.iter().find_map(|line| line.strip_prefix("WrongCommitError")?.split_once(' '))
                    {
                        return Err(Failure::new(Cause::WrongImage, problem));
                    }
                    // The engine's own message repeats the whole command, and so goes last.
                    let clue = diagnose(&lines).map_or_else(|| last_words(&lines)[2..].to_owned(), |found| found.error);
                    return Err(unavailable(format!("{clue} ({})", describe(&error))));
                }
            }
        }
        self.find_image(tag).await.ok_or_else(|| unavailable("the engine broke off".into()))
    }

    /// Creates a container, connects to the runner in it, and starts it.
    pub async fn run(&self, body: ContainerCreateBody) -> Result<(String, Runner), Failure> {
        let id = self.docker.create_container(None, body).await.map_err(failed("create a container"))?.id;
        let start = async {
            let options =
                AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
            let streams =
                self.docker.attach_container(&id, Some(options)).await.map_err(failed("attach to a container"))?;
            self.docker.start_container(&id, None).await.map_err(failed("start a container"))?;
            let replies = streams.output.map(|output| match output {
                Ok(LogOutput::StdErr { message }) => Err(io::Error::other(String::from_utf8_lossy(&message))),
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

    pub async fn commit(
        &self,
        id: &str,
        repo: &str,
        tag: &str,
        labels: HashMap<String, String>,
    ) -> Result<ImageId, Failure> {
        let options = CommitContainerOptions {
            container: Some(id.into()),
            repo: Some(repo.into()),
            tag: Some(tag.into()),
            pause: false,
            ..Default::default()
        };
        let config = ContainerConfig { labels: Some(labels), ..Default::default() };
        Ok(ImageId(self.docker.commit_container(options, config).await.map_err(failed("save an image"))?.id))
    }

    /// Kills a container and waits until it is gone. One that cannot be reached removes itself when its input closes.
    pub async fn remove(&self, id: &str) {
        let removal = async {
            let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
            // A conflict means that it is removing itself already.
            if let Err(DockerError::DockerResponseServerError { status_code: 409, .. }) =
                self.docker.remove_container(id, Some(options)).await
            {
                self.docker.wait_container(id, Some(WaitContainerOptions { condition: "removed".into() })).next().await;
            }
        };
        let _ = tokio::time::timeout(REMOVAL_TIMEOUT, removal).await;
    }

    pub async fn labelled(&self, label: &str, value: &str) -> Vec<String> {
        let filters = HashMap::from([("label".into(), vec![format!("{label}={value}")])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let containers = self.docker.list_containers(Some(options)).await.unwrap_or_default();
        containers.into_iter().filter_map(|container| container.id).collect()
    }
}

fn failed(operation: &str) -> impl Fn(DockerError) -> Failure + '_ {
    move |error| Failure::new(Cause::ExecutorFailed, format!("Docker could not {operation}: {}", describe(&error)))
}

/// The engine's own words, or else the root of the error's chain.
fn describe(error: &DockerError) -> String {
    match error {
        DockerError::DockerResponseServerError { message, .. } | DockerError::DockerStreamError { error: message } => {
            message.clone()
        }
        _ => crate::error::root_cause(error),
    }
}
