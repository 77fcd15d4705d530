//! The checks of the host itself: its home, disks, GPUs, limits and Python.

use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Resource, getrlimit};

use super::{Finding, Importance};
use crate::foundation::home::Home;
use crate::host::disk;
use crate::host::executor::install_runner;
use crate::host::executor::process::has_landlock;
use crate::host::slot::Gpus;
use crate::storage::Store;

const GB: u64 = 1_000_000_000;
/// An engine's image takes about 22 GB, and its model and the arms' layers come on top.
const AMPLE_DISK: u64 = 60 * GB;
const LEAST_DISK: u64 = GB;
/// A serving client holds a socket for each of its requests, and may send thousands at once.
const AMPLE_OPEN_FILES: u64 = 16_384;

pub(super) async fn database(home: &Home) -> Finding {
    match Store::open(home).await {
        Ok(store) => {
            store.close().await;
            Finding::ok("database", home.database().display().to_string())
        }
        Err(error) => Finding::from_error("database", &error),
    }
}

/// Installs the runner in the home, and starts it with an input that is already closed.
pub(super) fn runner(home: &Home) -> Finding {
    let path = match install_runner(home) {
        Ok(path) => path,
        Err(error) => return Finding::from_error("runner", &error),
    };
    let problem = match Command::new(path).arg("1").stdin(Stdio::null()).status() {
        Ok(status) if status.success() => return Finding::ok("runner", "starts"),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };

    let detail = format!("the runner does not start: {problem}");
    let remedy = "put the home on a file system that is not mounted noexec";
    Finding::missing("runner", detail, remedy)
}

pub(super) fn disk_space(check: &'static str, folder: &Path, ample_disk: Importance) -> Finding {
    let remedy = "free 60 GB, for an engine's image of about 22 GB and its model and layers; \
                  `evalk gc` removes unused images";
    let Some(free) = disk::free(folder) else {
        return Finding::warning(check, "the free space is unknown", remedy);
    };

    let detail = format!("{} GB free in {}", free / GB, folder.display());
    if free < LEAST_DISK {
        Finding::missing(check, detail, remedy)
    } else if free < AMPLE_DISK {
        ample_disk.if_lacking(check, detail, remedy)
    } else {
        Finding::ok(check, detail)
    }
}

/// `needed` is the task's number of GPUs, if a task was asked about.
pub(super) fn gpus(found: &Gpus, needed: Option<usize>) -> Finding {
    let offered = found.offered(&[]).len();
    let driver = found.driver.as_deref().unwrap_or("unknown");
    let detail = match found.devices.first() {
        Some(gpu) => format!("{offered} x {}, driver {driver}", gpu.model),
        None => "no GPU was found".into(),
    };

    let remedy = "use a host with enough NVIDIA GPUs, where `nvidia-smi` works";
    match needed {
        Some(needed) if offered < needed => {
            let detail = format!("{detail}, and the task needs {needed}");
            Finding::missing("gpus", detail, remedy)
        }
        None if offered == 0 => {
            let detail = format!("{detail}, so only tasks with `gpus = 0` can run");
            Finding::warning("gpus", detail, remedy)
        }
        _ => Finding::ok("gpus", detail),
    }
}

/// For launches that are evalk's own descendants. The runner can raise their limit of open files
/// only as far as evalk's hard limit.
pub(super) fn open_files() -> Finding {
    let hard_limit = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    let detail = format!("a launch may open {hard_limit} files and sockets");
    if hard_limit >= AMPLE_OPEN_FILES {
        return Finding::ok("open files", detail);
    }
    let detail = format!("{detail}, and a client needs one for each request in flight");
    let remedy = "raise the hard limit to 65536: `nofile` in /etc/security/limits.conf, \
                  or `--ulimit nofile=65536` for the container that evalk is in";
    Finding::warning("open files", detail, remedy)
}

pub(super) fn landlock(home: &Home) -> Finding {
    if install_runner(home).is_ok_and(|runner| has_landlock(&runner)) {
        return Finding::ok(
            "landlock",
            "it keeps a built-in task's patches from your files",
        );
    }
    let detail = "this kernel offers none, so a patch can read and change all that you can";
    let remedy = "use Linux 5.19 or later with Landlock on, or another executor";
    Finding::warning("landlock", detail, remedy)
}

/// The process executor has no image to bring them. Triton needs the first as it runs. FlashInfer
/// and every build from source need the second.
pub(super) fn compilers() -> Vec<Finding> {
    let mut findings = Vec::new();
    for name in ["cc", "nvcc"] {
        if Command::new(name).arg("--version").output().is_err() {
            let detail = format!("{name} is not on the PATH, and an engine may compile as it runs");
            let remedy = "start the pod from a CUDA development image";
            findings.push(Finding::warning("compiler", detail, remedy));
        }
    }
    findings
}

pub(super) fn python() -> Finding {
    match Command::new("python3").arg("--version").output() {
        Ok(output) if output.status.success() => {
            Finding::ok("python3", String::from_utf8_lossy(&output.stdout).trim())
        }
        _ => {
            let detail = "it is not on the PATH, and the demo needs it";
            Finding::warning("python3", detail, "install Python 3")
        }
    }
}
