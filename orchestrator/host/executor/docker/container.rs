//! What evalk asks Docker for when it starts a container.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bollard::models::{
    ContainerCreateBody, DeviceRequest, HealthConfig, HostConfig, HostConfigLogConfig, Mount,
    MountType,
};

use crate::host::executor::{FILES_FOLDER, SandboxRequest};

pub const ROOT: &str = "/evalk";
pub const TREE: &str = "/evalk/tree";
pub const DATA: &str = "/evalk/data";
pub const MODELS: &str = "/evalk/models";
const RUNNER: &str = "/evalk/runner";

/// Marks the containers of one home, which are the only ones that evalk ever removes.
pub const HOME_LABEL: &str = "evalk.home";
/// The process that started a container, and after a slash, its executor.
pub const OWNER_LABEL: &str = "evalk.owner";

/// NCCL and the engines' workers talk through shared memory. Docker's default of 64 MiB crashes them.
const SHARED_MEMORY: i64 = 16 << 30;
/// Threads count too, and an engine on eight GPUs has a few thousand.
const PROCESS_LIMIT: i64 = 16_384;

/// What all containers of one executor have in common.
pub struct Host {
    pub home: String,
    pub owner: String,
    pub runner: PathBuf,
    pub data: PathBuf,
    /// The engine's memory, if it can limit a container's.
    pub memory: Option<i64>,
    pub can_confine: bool,
}

pub fn specify(host: &Host, request: SandboxRequest) -> ContainerCreateBody {
    let gpus: Vec<_> = request
        .slot
        .gpus
        .iter()
        .map(|gpu| gpu.uuid.clone())
        .collect();
    // With NVIDIA's runtime as the default, a CUDA image would otherwise see every GPU.
    let visible = if gpus.is_empty() {
        "void".into()
    } else {
        gpus.join(",")
    };
    // A runaway patch is killed before the host starts to kill.
    let memory = host
        .memory
        .map(|total| total.min(request.slot.memory.try_into().unwrap_or(total)));
    // Each model by itself: the rest of the Hub's cache is none of a patch's business.
    let models = request.models.iter().map(|folder| {
        read_only(
            folder,
            &format!(
                "{MODELS}/{}",
                folder.file_name().unwrap_or_default().display()
            ),
        )
    });
    let mounts = [read_only(&host.runner, RUNNER), read_only(&host.data, DATA)]
        .into_iter()
        .chain(models)
        .collect();
    ContainerCreateBody {
        image: Some(request.image.0.clone()),
        entrypoint: Some(vec![RUNNER.into()]),
        cmd: Some(vec![request.limit.as_secs().to_string()]),
        user: Some("0".into()),
        working_dir: Some(TREE.into()),
        env: Some(vec![format!("NVIDIA_VISIBLE_DEVICES={visible}")]),
        labels: Some(HashMap::from([
            (HOME_LABEL.into(), host.home.clone()),
            (OWNER_LABEL.into(), host.owner.clone()),
        ])),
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
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            init: Some(false),
            network_mode: Some(
                request
                    .beside
                    .map_or("none".into(), |server| format!("container:{}", server.id)),
            ),
            device_requests: gpu_request(&gpus).map(|request| vec![request]),
            mounts: Some(mounts),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            shm_size: Some(SHARED_MEMORY),
            pids_limit: Some(PROCESS_LIMIT),
            cpuset_cpus: host.can_confine.then(|| request.slot.cores.to_string()),
            memory,
            memory_swap: memory,
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub fn mount_own_files(container: &mut ContainerCreateBody, folder: &Path) {
    let mounts = container
        .host_config
        .get_or_insert_default()
        .mounts
        .get_or_insert_default();
    mounts.push(read_only(folder, &format!("{ROOT}/{FILES_FOLDER}")));
}

/// A saved image must not pass its container's owner on to containers that others start from it.
pub fn image_labels() -> HashMap<String, String> {
    [HOME_LABEL, OWNER_LABEL]
        .map(|label| (label.into(), String::new()))
        .into()
}

/// The request that `docker run --gpus '"device=0,1"'` makes.
fn gpu_request(gpus: &[String]) -> Option<DeviceRequest> {
    (!gpus.is_empty()).then(|| DeviceRequest {
        device_ids: Some(gpus.to_vec()),
        capabilities: Some(vec![vec!["gpu".into()]]),
        ..Default::default()
    })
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
        let (home, owner) = ("here".into(), "me".into());
        let host = Host {
            home,
            owner,
            runner: "/r".into(),
            data: "/d".into(),
            memory: Some(1000),
            can_confine: true,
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
