//! What a launch starts with: its environment, and the caches from the arm's untimed launch.
//!
//! Only bytecode and compilers' caches carry over. Anything else that a launch writes is thrown away with its sandbox,
//! so that no timed launch finds the answers of an earlier one.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::protocol::Request;
use crate::host::executor::{FILES_FOLDER, Notice, Runner, Sandbox};
use crate::input::task::Task;

const CACHE_FOLDER: &str = "cache";
/// Beside the tree. Its path is relative, so that it holds no space and needs no quotes.
const RESULT_FILE: &str = "result.json";
const SIZE_LIMIT: usize = 4 << 30;

/// The variables that place each compiler's cache.
const COMPILER_CACHES: &[(&str, &str)] = &[
    ("CUDA_CACHE_PATH", "cuda"),
    ("FLASHINFER_WORKSPACE_BASE", "flashinfer"),
    ("NUMBA_CACHE_DIR", "numba"),
    ("TORCH_EXTENSIONS_DIR", "torch_extensions"),
    ("TORCHINDUCTOR_CACHE_DIR", "torchinductor"),
    ("TRITON_CACHE_DIR", "triton"),
    ("VLLM_CACHE_ROOT", "vllm"),
];

/// The requests that write the cached files again.
pub struct Caches(NamedTempFile);

impl Caches {
    pub async fn collect(runner: &mut Runner, task: &Task, folder: &Path) -> Result<Self, Failure> {
        let mut kept = NamedTempFile::new_in(folder).map_err(unkept)?;
        let mut size = 0;
        runner
            .send(&Request::Collect {
                cache: Path::new("..").join(CACHE_FOLDER),
            })
            .await?;
        while let Notice::Collected(Some(file)) = runner.next().await? {
            size += file.contents.len();
            // Bytecode for a protected file would be run in its place.
            if size <= SIZE_LIMIT && !task.protects_source_of(&file.path) {
                kept.write_all(&Request::Put(file).encode())
                    .map_err(unkept)?;
            }
        }
        Ok(Self(kept))
    }
}

pub async fn prepare(
    sandbox: &mut Sandbox,
    task: &Task,
    round: u32,
    caches: Option<&Caches>,
) -> Result<(), Failure> {
    let cache = |(name, folder): &(&'static str, &str)| {
        (*name, format!("{}/{CACHE_FOLDER}/{folder}", sandbox.root))
    };
    let mut variables: Vec<(&str, String)> = COMPILER_CACHES.iter().map(cache).collect();
    // Buffering would part a benchmark's markers from its progress bars, and lose the log of a killed process.
    variables.push(("PYTHONUNBUFFERED", "1".into()));
    if !task.models.is_empty() {
        variables.extend(
            ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"].map(|name| (name, sandbox.models.clone())),
        );
        variables.push(("HF_HUB_OFFLINE", "1".into()));
    }
    if !task.own_files().is_empty() {
        variables.push(("EVALK_FILES", format!("{}/{FILES_FOLDER}", sandbox.root)));
    }
    variables.extend(
        task.env
            .iter()
            .map(|(name, value)| (name.as_str(), value.clone())),
    );
    variables.extend([
        ("EVALK_PORT", sandbox.port.to_string()),
        ("EVALK_ROUND", round.to_string()),
        ("EVALK_DATA", sandbox.data.clone()),
        ("EVALK_RESULT", format!("../{RESULT_FILE}")),
    ]);
    let set = |(name, value): (&str, String)| {
        Request::SetEnv {
            name: name.into(),
            value,
        }
        .encode()
    };
    let requests: Vec<u8> = variables.into_iter().flat_map(set).collect();
    sandbox.runner.send_encoded(&mut &requests[..]).await?;

    let Some(Caches(kept)) = caches else {
        return Ok(());
    };
    let kept = tokio::fs::File::open(kept.path()).await.map_err(unkept)?;
    sandbox
        .runner
        .send_encoded(&mut tokio::io::BufReader::with_capacity(1 << 20, kept))
        .await
}

fn unkept(error: io::Error) -> Failure {
    Failure::new(
        Cause::ExecutorFailed,
        format!("cannot keep the arm's caches: {error}"),
    )
}
