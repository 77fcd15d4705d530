//! What evalk asks Docker for when it starts a container.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bollard::models::{
    ContainerCreateBody, DeviceRequest, HealthConfig, HostConfig, HostConfigLogConfig, Mount,
    MountType,
};
use walkdir::WalkDir;

use super::GpuAccess;
use crate::host::executor::{FILES_FOLDER, SandboxRequest};

pub const ROOT: &str = "/evalk";
pub const TREE: &str = "/evalk/tree";
pub const DATA: &str = "/evalk/data";
pub const MODELS: &str = "/evalk/models";
const RUNNER: &str = "/evalk/runner";

/// Marks the containers of one home, which are the only ones that evalk ever removes.
pub const HOME_LABEL: &str = "evalk.home";
/// Says who started a container, as `INSTANCE/EXECUTOR`.
pub const OWNER_LABEL: &str = "evalk.owner";

/// NCCL and the engines' workers use shared memory, and crash with Docker's default of 64 MiB.
const SHARED_MEMORY: i64 = 16 << 30;
/// Threads count too, and an engine on eight GPUs has a few thousand.
const PROCESS_LIMIT: i64 = 16_384;

/// What all containers of one executor have in common.
pub struct Host {
    /// The value of [`HOME_LABEL`].
    pub home: String,
    /// The value of [`OWNER_LABEL`].
    pub owner: String,
    pub runner: PathBuf,
    pub data: PathBuf,
    /// The engine's memory, if it can limit a container's.
    pub memory: Option<i64>,
    pub can_confine: bool,
    pub gpu_access: GpuAccess,
}

/// A container that runs the runner, with its standard streams open to evalk.
pub fn specify(host: &Host, request: SandboxRequest) -> ContainerCreateBody {
    let gpus: Vec<String> = request
        .slot
        .gpus
        .iter()
        .map(|gpu| gpu.uuid.clone())
        .collect();
    // If NVIDIA's runtime is the default, a CUDA image sees every GPU unless it is told "void".
    let visible = if gpus.is_empty() {
        "void".into()
    } else {
        gpus.join(",")
    };
    let labels = HashMap::from([
        (HOME_LABEL.into(), host.home.clone()),
        (OWNER_LABEL.into(), host.owner.clone()),
    ]);
    ContainerCreateBody {
        image: Some(request.image.0.clone()),
        entrypoint: Some(vec![RUNNER.into()]),
        cmd: Some(vec![request.limit.as_secs().to_string()]),
        user: Some("0".into()),
        working_dir: Some(TREE.into()),
        env: Some(vec![format!("NVIDIA_VISIBLE_DEVICES={visible}")]),
        labels: Some(labels),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        open_stdin: Some(true),
        // If evalk dies, the runner's input closes, it exits, and the container removes itself.
        stdin_once: Some(true),
        host_config: Some(confinement(host, request, gpus)),
        ..Default::default()
    }
}

/// What the container may use of the host.
fn confinement(host: &Host, request: SandboxRequest, gpus: Vec<String>) -> HostConfig {
    let network = match request.beside {
        Some(server) => format!("container:{}", server.id),
        None => "none".into(),
    };
    // With a limit, a runaway patch is killed before the host starts to kill other processes.
    let slots_memory = i64::try_from(request.slot.memory).unwrap_or(i64::MAX);
    let memory = host.memory.map(|total| total.min(slots_memory));

    let mut config = HostConfig {
        auto_remove: Some(true),
        init: Some(false),
        network_mode: Some(network),
        mounts: Some(mounts(host, request.models)),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        shm_size: Some(SHARED_MEMORY),
        pids_limit: Some(PROCESS_LIMIT),
        memory,
        memory_swap: memory,
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".into()),
            config: None,
        }),
        ..Default::default()
    };
    let mut mounted = request.models.iter().chain([&host.data]);
    if mounted.any(|folder| is_closed_to_others(folder)) {
        // These mounts are read-only, so it gains no more than the right to read them.
        config.cap_add = Some(vec!["DAC_OVERRIDE".into()]);
    }
    if host.can_confine {
        config.cpuset_cpus = Some(request.slot.cores.to_string());
    }
    if !gpus.is_empty() {
        config.device_requests = Some(vec![gpu_request(gpus, host.gpu_access)]);
    }
    config
}

/// Whether root could not read all of it without a capability, as under a umask of 027.
fn is_closed_to_others(folder: &Path) -> bool {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .any(|file| {
            let needed = if file.is_dir() { 0o005 } else { 0o004 };
            file.uid() != 0 && file.mode() & needed != needed
        })
}

fn mounts(host: &Host, models: &[PathBuf]) -> Vec<Mount> {
    let mut mounts = vec![read_only(&host.runner, RUNNER), read_only(&host.data, DATA)];
    // Each model is mounted by itself, so that a patch cannot read the rest of the Hub's cache.
    for folder in models {
        let name = folder.file_name().unwrap_or_default().display();
        mounts.push(read_only(folder, &format!("{MODELS}/{name}")));
    }
    mounts
}

pub fn mount_own_files(container: &mut ContainerCreateBody, folder: &Path) {
    let mounts = container
        .host_config
        .get_or_insert_default()
        .mounts
        .get_or_insert_default();
    mounts.push(read_only(folder, &format!("{ROOT}/{FILES_FOLDER}")));
}

/// Blanks evalk's labels in a saved image. A container that the user starts from the image would
/// otherwise inherit them, and `evalk gc` would remove it.
pub fn image_labels() -> HashMap<String, String> {
    [HOME_LABEL, OWNER_LABEL]
        .map(|label| (label.into(), String::new()))
        .into()
}

/// The request that `docker run --gpus '"device=0,1"'` makes, or Podman's `--device
/// nvidia.com/gpu=0`.
fn gpu_request(gpus: Vec<String>, access: GpuAccess) -> DeviceRequest {
    if access == GpuAccess::DeviceInterface {
        let names = gpus.iter().map(|uuid| format!("nvidia.com/gpu={uuid}"));
        return DeviceRequest {
            driver: Some("cdi".into()),
            device_ids: Some(names.collect()),
            ..Default::default()
        };
    }
    DeviceRequest {
        device_ids: Some(gpus),
        capabilities: Some(vec![vec!["gpu".into()]]),
        ..Default::default()
    }
}

fn read_only(source: &Path, target: &str) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(source.to_string_lossy().into_owned()),
        target: Some(target.into()),
        read_only: Some(true),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::host::executor::ImageId;
    use crate::host::slot::{Cores, Gpu, Slot};

    fn sent_to_docker(gpus: &[String]) -> Value {
        let host = Host {
            home: "here".into(),
            owner: "me".into(),
            runner: "/r".into(),
            data: "/d".into(),
            memory: Some(1000),
            can_confine: true,
            gpu_access: GpuAccess::NvidiaHook,
        };
        let gpu = |uuid: &String| Gpu {
            index: "7".into(),
            uuid: uuid.clone(),
            model: "H100".into(),
            near: Cores::default(),
        };
        let slot = &Slot {
            gpus: gpus.iter().map(gpu).collect(),
            cores: [2, 3].into_iter().collect(),
            memory: 400,
        };
        let request = SandboxRequest {
            image: &ImageId("i".into()),
            limit: Duration::from_secs(9),
            slot,
            models: &[],
            beside: None,
        };
        serde_json::to_value(specify(&host, request)).unwrap()
    }

    #[test]
    fn the_slots_gpus_are_requested_by_id() {
        let body = sent_to_docker(&["GPU-a".into(), "GPU-b".into()]);
        let expected = json!([{"DeviceIDs": ["GPU-a", "GPU-b"], "Capabilities": [["gpu"]]}]);
        assert_eq!(body["HostConfig"]["DeviceRequests"], expected);
        assert_eq!(body["Env"], json!(["NVIDIA_VISIBLE_DEVICES=GPU-a,GPU-b"]));
        assert_eq!(
            (
                &body["HostConfig"]["CpusetCpus"],
                &body["HostConfig"]["Memory"]
            ),
            (&json!("2-3"), &json!(400))
        );
    }

    #[test]
    fn a_task_without_gpus_sees_none() {
        let body = sent_to_docker(&[]);
        assert_eq!(body["HostConfig"]["DeviceRequests"], Value::Null);
        assert_eq!(body["Env"], json!(["NVIDIA_VISIBLE_DEVICES=void"]));
    }
}
