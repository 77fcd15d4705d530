//! Pulls the image that a task builds on.

use std::collections::HashMap;

use bollard::errors::Error as DockerError;
use bollard::models::CreateImageInfo;
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;

use super::{Client, describe, settings};
use crate::foundation::activity::{Activity, Progress};
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::ImageId;

impl Client {
    pub async fn find_or_pull(&self, reference: &str) -> Result<ImageId, Failure> {
        if let Some(image) = self.find_image(reference).await {
            return Ok(image);
        }
        let problem = match self.pull(reference).await {
            Ok(()) => "it is gone".into(),
            Err(error) => describe(&error),
        };
        self.find_image(reference).await.ok_or_else(|| {
            Failure::new(
                Cause::ImageUnavailable,
                format!("cannot pull the image {reference}: {problem}"),
            )
        })
    }

    async fn pull(&self, reference: &str) -> Result<(), DockerError> {
        let mut options = CreateImageOptions {
            from_image: Some(reference.into()),
            ..Default::default()
        };
        // With no tag at all, the engine would pull every tag of the repository.
        let name = reference.rsplit('/').next().unwrap_or(reference);
        if !name.contains([':', '@']) {
            options.tag = Some("latest".into());
        }

        let activity = Activity::begin(&format!("pulling the image {reference}"));
        let mut layers = Layers::default();
        let mut reports =
            self.docker
                .create_image(Some(options), None, settings::credentials(reference));
        while let Some(report) = reports.try_next().await? {
            activity.set_detail(report.status.as_deref().unwrap_or_default());
            layers.update(report);
            activity.set_progress(layers.progress());
        }
        Ok(())
    }
}

/// The layers whose download has begun, by id.
#[derive(Default)]
struct Layers(HashMap<String, Layer>);

#[derive(Default)]
struct Layer {
    downloaded: u64,
    size: u64,
}

impl Layers {
    fn update(&mut self, report: CreateImageInfo) {
        let Some(id) = report.id else {
            return;
        };
        let layer = self.0.entry(id).or_default();
        match (report.status.as_deref(), report.progress_detail) {
            (Some("Downloading"), Some(bytes)) => {
                layer.downloaded = bytes.current.unwrap_or(0).max(0) as u64;
                layer.size = bytes.total.unwrap_or(0).max(0) as u64;
            }
            (Some("Download complete"), _) => layer.downloaded = layer.downloaded.max(layer.size),
            _ => {}
        }
    }

    /// The engine gives a layer's size only once it gets to that layer, so the total is unknown.
    fn progress(&self) -> Progress {
        let done = self.0.values().map(|layer| layer.downloaded).sum();
        Progress::Bytes { done, total: None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_layer_counts_once_and_unpacking_does_not_count() {
        let reports = [
            json!({"id": "a", "status": "Downloading", "progressDetail": {"current": 1, "total": 70}}),
            json!({"id": "b", "status": "Downloading", "progressDetail": {"current": 2, "total": 9}}),
            json!({"id": "b", "status": "Downloading", "progressDetail": {"current": 5, "total": 9}}),
            json!({"id": "a", "status": "Download complete", "progressDetail": {}}),
            json!({"id": "a", "status": "Extracting", "progressDetail": {"current": 3, "total": 70}}),
        ];
        let mut layers = Layers::default();
        for report in reports {
            layers.update(serde_json::from_value(report).unwrap());
        }
        assert_eq!(
            layers.progress(),
            Progress::Bytes {
                done: 75,
                total: None
            }
        );
    }
}
