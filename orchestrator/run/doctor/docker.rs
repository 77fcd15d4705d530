//! The checks of the Docker engine, or of Podman in its place.

use std::{env, fs};

use super::host::disk_space;
use super::{Finding, Importance};
use crate::host::executor::docker::{Client, GpuAccess};

const GPU_CHECK: &str = "nvidia runtime";
/// Where the Container Device Interface keeps the descriptions of devices.
const DEVICE_FOLDERS: [&str; 2] = ["/etc/cdi", "/var/run/cdi"];

/// Checks the engine, its disk, and whether it can give cores and GPUs to containers.
pub(super) async fn examine(ample_disk: Importance, gpu_runtime: Importance) -> Vec<Finding> {
    let client = Client::connect().await;
    let mut findings = Vec::new();
    match &client {
        Ok(client) => {
            let engine = client.engine();
            let detail = format!("engine {}, API {}", engine.version, engine.api_version);
            findings.push(Finding::ok("docker", detail));
            if let Some(folder) = &engine.root_folder {
                findings.push(disk_space("docker disk", folder, ample_disk));
            }
            if !engine.can_confine {
                findings.push(cannot_pin());
            }
        }
        Err(error) => findings.push(Finding::from_error("docker", error)),
    }
    if gpu_runtime != Importance::Unneeded {
        findings.push(gpus(client.as_ref().ok(), gpu_runtime));
    }
    findings
}

fn cannot_pin() -> Finding {
    let detail = "the engine cannot keep a container on given cores, so results are flagged \
                  `not_pinned`";
    let remedy = "for a rootless engine, have systemd delegate `cpuset` to user@.service";
    Finding::warning("cores", detail, remedy)
}

fn gpus(client: Option<&Client>, importance: Importance) -> Finding {
    let remedy = match client.map_or(GpuAccess::NvidiaHook, Client::gpu_access) {
        GpuAccess::NvidiaHook if has_nvidia_hook() || client.is_some_and(has_nvidia_runtime) => {
            return Finding::ok(GPU_CHECK, "installed");
        }
        GpuAccess::DeviceInterface if describes_nvidia_devices() => {
            return Finding::ok(GPU_CHECK, "Podman has the GPUs' descriptions");
        }
        GpuAccess::NvidiaHook => {
            "install the NVIDIA Container Toolkit, run `nvidia-ctk runtime configure` and restart \
             Docker"
        }
        GpuAccess::DeviceInterface => {
            "install the NVIDIA Container Toolkit, and run \
             `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"
        }
        GpuAccess::Ignored => "use Podman 5.4 or later",
    };
    importance.if_lacking(
        GPU_CHECK,
        "the engine cannot give GPUs to containers",
        remedy,
    )
}

/// Docker grants a request for GPUs through this hook, even with no `nvidia` runtime registered.
fn has_nvidia_hook() -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join("nvidia-container-runtime-hook").is_file())
}

fn has_nvidia_runtime(client: &Client) -> bool {
    client.engine().runtimes.iter().any(|name| name == "nvidia")
}

fn describes_nvidia_devices() -> bool {
    let folders = DEVICE_FOLDERS
        .iter()
        .filter_map(|folder| fs::read_dir(folder).ok());
    folders.flatten().flatten().any(|file| {
        fs::read_to_string(file.path()).is_ok_and(|text| text.contains("nvidia.com/gpu"))
    })
}
