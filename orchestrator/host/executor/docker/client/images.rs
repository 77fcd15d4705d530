//! The engine's operations on the images that it has.

use std::collections::HashMap;

use bollard::models::{ContainerConfig, ImageInspect, ImageSummary};
use bollard::query_parameters::{
    CommitContainerOptions, ImportImageOptions, ListImagesOptions, RemoveImageOptions,
    TagImageOptions,
};
use futures_util::TryStreamExt;

use super::{Client, failed};
use crate::foundation::outcome::Failure;
use crate::host::executor::ImageId;

/// Arms' images that the first release loaded as one layer name their parent only in this label.
const PARENT_LABEL: &str = "evalk.parent";
/// How the engine lists an image that has no name.
const NO_NAME: &str = "<none>:<none>";

#[derive(Clone, Debug)]
pub struct Image {
    pub id: String,
    /// The id of the image that it was built on. Empty for one that was pulled or imported.
    pub parent: String,
    pub names: Vec<String>,
    /// In bytes, with the layers of its parent.
    pub size: u64,
}

impl Client {
    pub async fn find_image(&self, reference: &str) -> Option<ImageId> {
        self.inspect(reference).await?.id.map(ImageId)
    }

    pub async fn inspect(&self, reference: &str) -> Option<ImageInspect> {
        self.docker.inspect_image(reference).await.ok()
    }

    /// Saves a container as the image `repo:tag`.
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
        let committed = self.docker.commit_container(options, config).await;
        Ok(ImageId(committed.map_err(failed("save an image"))?.id))
    }

    /// The images with a name that matches the glob. With no glob, all images and their builds'
    /// steps.
    pub async fn images(&self, glob: Option<&str>) -> Result<Vec<Image>, Failure> {
        let mut options = ListImagesOptions::default();
        match glob {
            Some(glob) => {
                options.filters = Some(HashMap::from([("reference".into(), vec![glob.into()])]))
            }
            None => options.all = true,
        }
        let listed = self.docker.list_images(Some(options)).await;
        let summaries = listed.map_err(failed("list its images"))?;
        Ok(summaries.into_iter().map(Image::from_summary).collect())
    }

    /// Gives an image the name `repo:tag`, besides any that it has.
    pub async fn tag(&self, image: &str, repo: &str, tag: &str) -> Result<(), Failure> {
        let options = TagImageOptions {
            repo: Some(repo.into()),
            tag: Some(tag.into()),
        };
        let tagged = self.docker.tag_image(image, Some(options)).await;
        tagged.map_err(failed("name an image"))
    }

    /// The image goes with its last name, unless a container or another image rests on it.
    pub async fn untag(&self, name: &str) -> Result<(), Failure> {
        let removed = self
            .docker
            .remove_image(name, None::<RemoveImageOptions>, None)
            .await;
        removed.map_err(failed("remove an image"))?;
        Ok(())
    }

    /// Does what `docker load` does. evalk does not call this, but the released library offers it.
    #[doc(hidden)]
    pub async fn load(&self, archive: Vec<u8>) -> Result<(), Failure> {
        let options = ImportImageOptions {
            quiet: true,
            ..Default::default()
        };
        let reports = self
            .docker
            .import_image(options, bollard::body_full(archive.into()), None);
        let loaded = reports.try_for_each(async |_| Ok(())).await;
        loaded.map_err(failed("load an image"))
    }
}

impl Image {
    fn from_summary(mut summary: ImageSummary) -> Self {
        summary.repo_tags.retain(|name| name != NO_NAME);
        let mut parent = summary.parent_id;
        if parent.is_empty() {
            parent = summary.labels.remove(PARENT_LABEL).unwrap_or_default();
        }
        Self {
            id: summary.id,
            parent,
            names: summary.repo_tags,
            size: summary.size.max(0) as u64,
        }
    }
}
