//! Finds out whether this host can run evaluations, and says what to do where it cannot.

use std::path::Path;
use std::process::{Command, Stdio};

use serde::Serialize;

use crate::error::Error;
use crate::executor::docker::{Client, Engine};
use crate::executor::{ExecutorKind, install_runner};
use crate::home::Home;
use crate::slot::Gpus;
use crate::store::Store;

const GB: u64 = 1_000_000_000;
/// An engine's image takes about 22 GB, and its model and the arms' layers come on top.
const AMPLE_DISK: u64 = 60 * GB;
const LEAST_DISK: u64 = GB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    Ok,
    /// Some tasks cannot run.
    Warning,
    Missing,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub status: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Finding {
    fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, status: Health::Ok, detail: detail.into(), remedy: None }
    }

    fn lacking(check: &'static str, status: Health, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { check, status, detail: detail.into(), remedy: Some(remedy.into()) }
    }

    fn from_error(check: &'static str, error: &Error) -> Self {
        Self::lacking(check, Health::Missing, error.to_string(), error.hint())
    }
}

pub async fn examine(home: &Home, executor: ExecutorKind) -> Vec<Finding> {
    let mut findings =
        vec![database(home).await, runner(home), disk("disk", home.path()), gpus(&Gpus::detect()), python()];
    if executor == ExecutorKind::Docker {
        match Client::connect().await {
            Ok(client) => findings.extend(docker(client.engine())),
            Err(error) => findings.extend([Finding::from_error("docker", &error), nvidia_runtime(&[])]),
        }
    }
    findings
}

async fn database(home: &Home) -> Finding {
    match Store::open(home).await {
        Ok(store) => {
            store.close().await;
            Finding::ok("database", home.database().display().to_string())
        }
        Err(error) => Finding::from_error("database", &error),
    }
}

fn runner(home: &Home) -> Finding {
    let start = |path| Command::new(path).arg("1").stdin(Stdio::null()).status();
    let problem = match install_runner(home).map(start) {
        Ok(Ok(status)) if status.success() => return Finding::ok("runner", "starts"),
        Ok(Ok(status)) => status.to_string(),
        Ok(Err(error)) => error.to_string(),
        Err(error) => return Finding::from_error("runner", &error),
    };
    let remedy = "put the home on a file system that is not mounted noexec";
    Finding::lacking("runner", Health::Missing, format!("the runner does not start: {problem}"), remedy)
}

fn disk(check: &'static str, folder: &Path) -> Finding {
    let remedy = "free some space: one engine's image takes about 22 GB";
    let Some(found) = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok()) else {
        return Finding::lacking(check, Health::Warning, "the free space is unknown", remedy);
    };
    let free = found.f_bavail.saturating_mul(found.f_frsize);
    let detail = format!("{} GB free in {}", free / GB, folder.display());
    match free {
        ..LEAST_DISK => Finding::lacking(check, Health::Missing, detail, remedy),
        LEAST_DISK..AMPLE_DISK => Finding::lacking(check, Health::Warning, detail, remedy),
        _ => Finding::ok(check, detail),
    }
}

fn gpus(found: &Gpus) -> Finding {
    match found.devices.first() {
        Some(gpu) => {
            let driver = found.driver.as_deref().unwrap_or("unknown");
            Finding::ok("gpus", format!("{} x {}, driver {driver}", found.devices.len(), gpu.model))
        }
        None => Finding::lacking(
            "gpus",
            Health::Warning,
            "no GPU was found, so only tasks with `gpus = 0` can run",
            "use a host with an NVIDIA GPU and its driver, where `nvidia-smi` works",
        ),
    }
}

fn python() -> Finding {
    match Command::new("python3").arg("--version").output() {
        Ok(output) if output.status.success() => Finding::ok("python3", String::from_utf8_lossy(&output.stdout).trim()),
        _ => Finding::lacking(
            "python3",
            Health::Warning,
            "it is not on the PATH, and the demo needs it",
            "install Python 3",
        ),
    }
}

fn docker(engine: &Engine) -> Vec<Finding> {
    let version = Finding::ok("docker", format!("engine {}, API {}", engine.version, engine.api_version));
    let disk = engine.root_folder.as_deref().map(|folder| disk("docker disk", Path::new(folder)));
    [version, nvidia_runtime(&engine.runtimes)].into_iter().chain(disk).collect()
}

/// Docker grants a request for GPUs through this hook, whether or not a runtime of that name is registered.
fn nvidia_runtime(runtimes: &[String]) -> Finding {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let has_hook = std::env::split_paths(&path).any(|folder| folder.join("nvidia-container-runtime-hook").is_file());
    if has_hook || runtimes.iter().any(|runtime| runtime == "nvidia") {
        return Finding::ok("nvidia runtime", "installed");
    }
    let remedy = "install the NVIDIA Container Toolkit, run `nvidia-ctk runtime configure` and restart Docker";
    Finding::lacking("nvidia runtime", Health::Warning, "Docker cannot give GPUs to containers", remedy)
}
