//! Finds out whether this host can run evaluations, and says what to do where it cannot.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Serialize;

use crate::foundation::error::{Error, HubError};
use crate::foundation::home::Home;
use crate::host::executor::docker::{Client, Engine};
use crate::host::executor::{ExecutorKind, install_runner};
use crate::host::slot::Gpus;
use crate::input::assets;
use crate::input::hub::{self, Hub};
use crate::input::task::Task;
use crate::storage::Store;

const GATED: &str = "gated model";
const HUB_TIMEOUT: Duration = Duration::from_secs(10);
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
        Self {
            check,
            status: Health::Ok,
            detail: detail.into(),
            remedy: None,
        }
    }

    fn lacking(
        check: &'static str,
        status: Health,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            check,
            status,
            detail: detail.into(),
            remedy: Some(remedy.into()),
        }
    }

    fn from_error(check: &'static str, error: &Error) -> Self {
        Self::lacking(check, Health::Missing, error.to_string(), error.hint())
    }
}

/// With a task, what it needs is no longer optional.
pub async fn examine(home: &Home, executor: ExecutorKind, task: Option<&Task>) -> Vec<Finding> {
    let needed = |by: fn(&Task) -> bool| {
        task.map(|task| {
            if by(task) {
                Health::Missing
            } else {
                Health::Ok
            }
        })
    };
    let short_of_disk = needed(|task| task.profile.is_some()).unwrap_or(Health::Warning);
    let mut findings = vec![
        database(home).await,
        runner(home),
        disk("disk", home.path(), short_of_disk),
    ];
    findings.push(gpus(&Gpus::detect(), task.map(|task| task.gpus)));
    findings.extend(task.is_none().then(python));
    if executor == ExecutorKind::Docker {
        let client = Client::connect().await;
        let engine = client.as_ref().map(Client::engine);
        findings.push(match engine {
            Ok(engine) => Finding::ok(
                "docker",
                format!("engine {}, API {}", engine.version, engine.api_version),
            ),
            Err(error) => Finding::from_error("docker", error),
        });
        let root = engine.ok().and_then(|engine| engine.root_folder.as_deref());
        findings.extend(root.map(|folder| disk("docker disk", folder, short_of_disk)));
        let without_runtime = needed(|task| task.gpus > 0).unwrap_or(Health::Warning);
        findings.extend(
            (without_runtime != Health::Ok).then(|| nvidia_runtime(engine.ok(), without_runtime)),
        );
    }
    if let Some(task) = task {
        findings.extend(models(home, task).await);
        let obstacle = task
            .audit
            .as_ref()
            .and_then(|audit| audit.obstacle.as_ref());
        findings
            .extend(obstacle.map(|why| {
                Finding::lacking("task", Health::Warning, why, "see docs/catalogue.md")
            }));
    }
    findings
}

/// The token, and then each model.
async fn models(home: &Home, task: &Task) -> Vec<Finding> {
    let hub = Hub::new(home);
    let mut findings = Vec::new();
    for id in &task.models {
        let access = match &hub {
            Ok(hub) if hub.cached_model(id, assets::wanted(task)).is_some() => Ok(()),
            Ok(hub) => (tokio::time::timeout(HUB_TIMEOUT, hub.check_access(id)).await)
                .unwrap_or_else(|_| Err(HubError::Unreachable("it does not answer".into()))),
            Err(error) => Err(HubError::Other(error.to_string())),
        };
        let ask = format!(
            "accept its terms at https://huggingface.co/{id}, with the account that the token belongs to"
        );
        findings.push(match access {
            Ok(()) => Finding::ok("model", format!("{id} is cached or can be fetched")),
            Err(error @ HubError::Denied(_)) => {
                Finding::lacking(GATED, Health::Missing, format!("{id}: {error}"), ask)
            }
            Err(error) if hub::is_known_to_be_gated(id) => Finding::lacking(
                GATED,
                Health::Missing,
                format!("{id} is gated, and {error}"),
                ask,
            ),
            Err(error) => Finding::lacking(
                "model",
                Health::Missing,
                format!("{id}: {error}"),
                "check its name, the network and HF_ENDPOINT",
            ),
        });
    }
    let needs_token = findings.iter().any(|found| found.check == GATED);
    let token = match hub::has_token() {
        true => Finding::ok("token", "a Hugging Face token is set"),
        false if !needs_token => Finding::ok("token", "none is set, and none is needed"),
        false => Finding::lacking(
            "token",
            Health::Missing,
            "no Hugging Face token is set",
            "set HF_TOKEN, or run `hf auth login`",
        ),
    };
    [token].into_iter().chain(findings).collect()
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
    Finding::lacking(
        "runner",
        Health::Missing,
        format!("the runner does not start: {problem}"),
        remedy,
    )
}

fn disk(check: &'static str, folder: &Path, if_short: Health) -> Finding {
    let remedy = "free 60 GB: an engine's image takes about 22, and its model and layers the rest";
    let Some(free) = crate::host::disk::free(folder) else {
        return Finding::lacking(check, Health::Warning, "the free space is unknown", remedy);
    };
    let detail = format!("{} GB free in {}", free / GB, folder.display());
    match free {
        ..LEAST_DISK => Finding::lacking(check, Health::Missing, detail, remedy),
        LEAST_DISK..AMPLE_DISK if if_short != Health::Ok => {
            Finding::lacking(check, if_short, detail, remedy)
        }
        _ => Finding::ok(check, detail),
    }
}

fn gpus(found: &Gpus, needed: Option<usize>) -> Finding {
    let offered = found.offered(&[]).len();
    let detail = match found.devices.first() {
        Some(gpu) => format!(
            "{offered} x {}, driver {}",
            gpu.model,
            found.driver.as_deref().unwrap_or("unknown")
        ),
        None => "no GPU was found".into(),
    };
    let remedy = "use a host with enough NVIDIA GPUs, where `nvidia-smi` works";
    match needed {
        Some(needed) if offered < needed => Finding::lacking(
            "gpus",
            Health::Missing,
            format!("{detail}, and the task needs {needed}"),
            remedy,
        ),
        None if offered == 0 => Finding::lacking(
            "gpus",
            Health::Warning,
            format!("{detail}, so only tasks with `gpus = 0` can run"),
            remedy,
        ),
        _ => Finding::ok("gpus", detail),
    }
}

fn python() -> Finding {
    match Command::new("python3").arg("--version").output() {
        Ok(output) if output.status.success() => {
            Finding::ok("python3", String::from_utf8_lossy(&output.stdout).trim())
        }
        _ => Finding::lacking(
            "python3",
            Health::Warning,
            "it is not on the PATH, and the demo needs it",
            "install Python 3",
        ),
    }
}

/// Docker grants a request for GPUs through this hook, whether or not a runtime of that name is registered.
fn nvidia_runtime(engine: Option<&Engine>, if_absent: Health) -> Finding {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let has_hook = std::env::split_paths(&path)
        .any(|folder| folder.join("nvidia-container-runtime-hook").is_file());
    if has_hook
        || engine.is_some_and(|engine| engine.runtimes.iter().any(|runtime| runtime == "nvidia"))
    {
        return Finding::ok("nvidia runtime", "installed");
    }
    let remedy = "install the NVIDIA Container Toolkit, run `nvidia-ctk runtime configure` and restart Docker";
    Finding::lacking(
        "nvidia runtime",
        if_absent,
        "Docker cannot give GPUs to containers",
        remedy,
    )
}
