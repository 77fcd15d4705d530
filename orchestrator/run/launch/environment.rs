//! The environment variables that a launch's commands see.

use super::caches::CACHE_FOLDER;
use crate::foundation::outcome::Failure;
use crate::host::executor::protocol::Request;
use crate::host::executor::{FILES_FOLDER, Sandbox};
use crate::input::assets::Assets;
use crate::input::task::Task;

/// Beside the tree. The path is relative, so that it holds no space and needs no quotes.
const RESULT_FILE: &str = "../result.json";

/// The variable that places each compiler's cache, and the folder that it gets.
const COMPILER_CACHES: &[(&str, &str)] = &[
    ("CUDA_CACHE_PATH", "cuda"),
    ("FLASHINFER_WORKSPACE_BASE", "flashinfer"),
    ("NUMBA_CACHE_DIR", "numba"),
    ("TORCH_EXTENSIONS_DIR", "torch_extensions"),
    ("TORCHINDUCTOR_CACHE_DIR", "torchinductor"),
    ("TRITON_CACHE_DIR", "triton"),
    ("VLLM_CACHE_ROOT", "vllm"),
];

pub async fn set(
    sandbox: &mut Sandbox,
    task: &Task,
    assets: &Assets,
    round: u32,
) -> Result<(), Failure> {
    // One write for all of them is quicker than one for each.
    let mut requests = Vec::new();
    for (name, value) in variables(sandbox, task, assets, round) {
        requests.extend(
            Request::SetEnv {
                name: name.into(),
                value,
            }
            .encode(),
        );
    }
    sandbox.runner.send_encoded(&mut &requests[..]).await
}

/// A later variable replaces an earlier one. So the task's `env` wins over all but the last four.
fn variables<'t>(
    sandbox: &Sandbox,
    task: &'t Task,
    assets: &Assets,
    round: u32,
) -> Vec<(&'t str, String)> {
    let root = &sandbox.root;
    let mut variables = Vec::new();
    for (name, folder) in COMPILER_CACHES {
        variables.push((*name, format!("{root}/{CACHE_FOLDER}/{folder}")));
    }
    // With buffering, a benchmark's lines would be out of order with its progress bars, and a
    // killed process would lose the end of its log.
    variables.push(("PYTHONUNBUFFERED", "1".into()));
    if !task.models.is_empty() {
        variables.push(("HF_HUB_CACHE", sandbox.models.clone()));
        variables.push(("HUGGINGFACE_HUB_CACHE", sandbox.models.clone()));
        variables.push(("HF_HUB_OFFLINE", "1".into()));
    }
    if let Some(model) = &assets.first_model {
        let folder = format!("{}/{}", sandbox.models, model.display());
        variables.push(("EVALK_MODEL", folder));
    }
    if !task.own_files().is_empty() {
        variables.push(("EVALK_FILES", format!("{root}/{FILES_FOLDER}")));
    }

    for (name, value) in &task.env {
        variables.push((name, value.clone()));
    }

    variables.push(("EVALK_PORT", sandbox.port.to_string()));
    variables.push(("EVALK_ROUND", round.to_string()));
    variables.push(("EVALK_DATA", sandbox.data.clone()));
    variables.push(("EVALK_RESULT", RESULT_FILE.into()));
    variables
}
