//! The engine's operations on images.

use std::collections::HashMap;

use bollard::models::{ContainerConfig, ImageInspect};
use bollard::query_parameters::{
    BuildImageOptions, CommitContainerOptions, CreateImageOptions, ImportImageOptions,
    ListImagesOptions, RemoveImageOptions, TagImageOptions,
};
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::io::ReaderStream;

use super::{Client, describe, failed};
use crate::analysis::parse::{Lines, diagnose, last_words};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::ImageId;
use crate::host::executor::capture::Capture;
use crate::host::slot::Cores;

/// What an image was built on, where the engine does not know.
pub const PARENT_LABEL: &str = "evalk.parent";

#[derive(Clone, Debug)]
pub struct Image {
    pub id: String,
    /// Empty for an image that was pulled or imported.
    pub parent: String,
    pub names: Vec<String>,
    /// With the layers of its parent.
    pub size: u64,
}

impl Client {
    pub async fn find_image(&self, reference: &str) -> Option<ImageId> {
        self.inspect(reference).await?.id.map(ImageId)
    }

    pub async fn inspect(&self, reference: &str) -> Option<ImageInspect> {
        self.docker.inspect_image(reference).await.ok()
    }

    pub async fn load(&self, archive: Vec<u8>) -> Result<(), Failure> {
        let options = ImportImageOptions {
            quiet: true,
            ..Default::default()
        };
        let progress = self
            .docker
            .import_image(options, bollard::body_full(archive.into()), None);
        progress
            .try_for_each(async |_| Ok(()))
            .await
            .map_err(failed("load an image"))
    }

    pub async fn find_or_pull(&self, reference: &str) -> Result<ImageId, Failure> {
        if let Some(image) = self.find_image(reference).await {
            return Ok(image);
        }
        // With no tag at all, the engine pulls every tag of the repository.
        let is_tagged = reference
            .rsplit('/')
            .next()
            .is_some_and(|name| name.contains([':', '@']));
        let tag = (!is_tagged).then(|| "latest".into());
        let options = CreateImageOptions {
            from_image: Some(reference.into()),
            tag,
            ..Default::default()
        };
        let pulled = self
            .docker
            .create_image(Some(options), None, None)
            .try_for_each(async |_| Ok(()))
            .await;
        let problem = pulled
            .err()
            .map_or("it is gone".into(), |error| describe(&error));
        let unavailable = || {
            Failure::new(
                Cause::ImageUnavailable,
                format!("cannot pull the image {reference}: {problem}"),
            )
        };
        self.find_image(reference).await.ok_or_else(unavailable)
    }

    pub async fn build(
        &self,
        tag: &str,
        context: std::fs::File,
        args: HashMap<String, String>,
        cores: &Cores,
    ) -> Result<ImageId, Failure> {
        self.build_on_network(None, tag, context, args, cores).await
    }

    /// `network` is as for `docker build --network`.
    pub(crate) async fn build_on_network(
        &self,
        network: Option<&str>,
        tag: &str,
        context: std::fs::File,
        args: HashMap<String, String>,
        cores: &Cores,
    ) -> Result<ImageId, Failure> {
        let options = BuildImageOptions {
            networkmode: network.map(String::from),
            t: Some(tag.into()),
            buildargs: Some(args),
            cpusetcpus: self.engine.can_confine.then(|| cores.to_string()),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let body = bollard::body_try_stream(ReaderStream::with_capacity(
            tokio::fs::File::from_std(context),
            1 << 20,
        ));
        let mut progress = self.docker.build_image(options, None, Some(body));
        let mut log = <Capture>::default();
        let unavailable = |why: String| {
            Failure::new(
                Cause::ImageUnavailable,
                format!("the base image did not build: {why}"),
            )
        };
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
                    if let Some((_, problem)) = lines
                        .iter()
                        .find_map(|line| line.strip_prefix("WrongCommitError")?.split_once(' '))
                    {
                        return Err(Failure::new(Cause::WrongImage, problem));
                    }
                    // The engine's own message repeats the whole command, and so goes last.
                    let clue = diagnose(&lines)
                        .map_or_else(|| last_words(&lines)[2..].to_owned(), |found| found.error);
                    return Err(unavailable(format!("{clue} ({})", describe(&error))));
                }
            }
        }
        self.find_image(tag)
            .await
            .ok_or_else(|| unavailable("the engine broke off".into()))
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
        let config = ContainerConfig {
            labels: Some(labels),
            ..Default::default()
        };
        Ok(ImageId(
            self.docker
                .commit_container(options, config)
                .await
                .map_err(failed("save an image"))?
                .id,
        ))
    }

    /// The images with a name that matches the glob. With none, all of them, and the steps of their builds too.
    pub async fn images(&self, glob: Option<&str>) -> Result<Vec<Image>, Failure> {
        let filters = glob.map(|glob| HashMap::from([("reference".into(), vec![glob.into()])]));
        let options = ListImagesOptions {
            all: glob.is_none(),
            filters,
            ..Default::default()
        };
        let found = self
            .docker
            .list_images(Some(options))
            .await
            .map_err(failed("list its images"))?;
        let describe = |mut image: bollard::models::ImageSummary| {
            image.repo_tags.retain(|name| name != "<none>:<none>");
            let known = Some(image.parent_id).filter(|id| !id.is_empty());
            let parent = known
                .or_else(|| image.labels.remove(PARENT_LABEL))
                .unwrap_or_default();
            Image {
                id: image.id,
                parent,
                names: image.repo_tags,
                size: image.size.max(0) as u64,
            }
        };
        Ok(found.into_iter().map(describe).collect())
    }

    pub async fn tag(&self, image: &str, repo: &str, tag: &str) -> Result<(), Failure> {
        let options = TagImageOptions {
            repo: Some(repo.into()),
            tag: Some(tag.into()),
        };
        self.docker
            .tag_image(image, Some(options))
            .await
            .map_err(failed("name an image"))
    }

    /// The image goes with its last name, unless a container or another image rests on it.
    pub async fn untag(&self, name: &str) -> Result<(), Failure> {
        self.docker
            .remove_image(name, None::<RemoveImageOptions>, None)
            .await
            .map(drop)
            .map_err(failed("remove an image"))
    }
}
