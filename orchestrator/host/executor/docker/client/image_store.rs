//! Finds the folder in which the engine keeps its images.

use std::fs;
use std::path::PathBuf;

use bollard::models::SystemInfo;
use serde::Deserialize;

/// The engine lists this among its driver's details if containerd keeps its images, as it does by
/// default from Docker 29.
const CONTAINERD_STORE: &str = "io.containerd.snapshotter.v1";
const CONTAINERD_SETTINGS: &str = "/etc/containerd/config.toml";
const CONTAINERD_FOLDER: &str = "/var/lib/containerd";

#[derive(Default, Deserialize)]
struct ContainerdSettings {
    root: Option<PathBuf>,
}

pub fn folder(info: &SystemInfo) -> Option<PathBuf> {
    folder_given(
        info,
        &fs::read_to_string(CONTAINERD_SETTINGS).unwrap_or_default(),
    )
}

fn folder_given(info: &SystemInfo, containerd_settings: &str) -> Option<PathBuf> {
    let mut details = info.driver_status.iter().flatten().flatten();
    if !details.any(|detail| detail == CONTAINERD_STORE) || has_own_containerd(info) {
        return info.docker_root_dir.as_ref().map(PathBuf::from);
    }
    let settings: ContainerdSettings = toml::from_str(containerd_settings).unwrap_or_default();
    Some(settings.root.unwrap_or(CONTAINERD_FOLDER.into()))
}

/// A containerd that the engine starts for itself keeps its files below the engine's.
fn has_own_containerd(info: &SystemInfo) -> bool {
    let socket = info.containerd.as_ref().and_then(|it| it.address.as_ref());
    socket.is_some_and(|path| path.contains("/docker/containerd/"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(driver_type: &str, socket: &str, settings: &str) -> PathBuf {
        let info = json!({
            "DockerRootDir": "/big/docker",
            "DriverStatus": [["driver-type", driver_type]],
            "Containerd": {"Address": socket},
        });
        folder_given(&serde_json::from_value(info).unwrap(), settings).unwrap()
    }

    #[test]
    fn docker_29_keeps_its_images_in_containerds_folder() {
        let system = "/run/containerd/containerd.sock";
        let own = "/var/run/docker/containerd/containerd.sock";
        assert_eq!(found(CONTAINERD_STORE, system, ""), *CONTAINERD_FOLDER);
        assert_eq!(found(CONTAINERD_STORE, system, "root = '/c'"), *"/c");
        assert_eq!(found(CONTAINERD_STORE, own, ""), *"/big/docker");
        assert_eq!(found("overlay2", system, ""), *"/big/docker");
    }
}
