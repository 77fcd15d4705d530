//! Which files a launch may reach when Landlock isolates it. The runner enforces that.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use tokio::process::Command;

use crate::host::slot::Slot;

const SYSTEM_FOLDERS: [&str; 13] = [
    "/bin",
    "/etc",
    "/gnu",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix",
    "/opt",
    "/proc",
    "/run/nvidia",
    "/sbin",
    "/sys",
    "/usr",
];
/// These name where programs and libraries are installed.
const SEARCH_PATHS: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH"];
/// A folder of programs with one of these names needs the folders beside it.
const PARTS_OF_AN_INSTALLATION: [&str; 2] = ["bin", "shims"];

/// The rest of `/dev` stays closed, since root could read the whole disk there.
const DEVICES: [&str; 8] = [
    "full", "null", "ptmx", "pts", "random", "shm", "urandom", "zero",
];
/// How the names of a GPU's and an interconnect's devices begin.
const GPU_DEVICES: [&str; 5] = ["dri", "dxg", "gdrdrv", "infiniband", "nvidia"];
/// CUDA names its threads by writing to `/proc`, and does not start if it cannot.
const WRITTEN_BY_CUDA: [&str; 2] = ["/proc", "/run/nvidia-persistenced"];

const PRINT_PYTHON_FOLDERS: &str =
    "import sys; print(sys.prefix, sys.base_prefix, *sys.path, sep='\\n')";

/// The system and the installed programs, without any of the `secrets`.
///
/// `python` starts the task's interpreter. An environment's Python may be a link to one anywhere.
pub async fn installed(python: Command, secrets: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::from(SYSTEM_FOLDERS.map(PathBuf::from));
    folders.extend(folders_on_search_paths());
    folders.extend(folders_of_python(python).await);

    let secrets = real_paths(secrets);
    let mut readable = Vec::new();
    for folder in real_paths(&folders) {
        add_without(folder, &secrets, &mut readable);
    }
    readable
}

fn folders_on_search_paths() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for name in SEARCH_PATHS {
        for folder in env::split_paths(&env::var_os(name).unwrap_or_default()) {
            if let Some(installation) = installation_of(&folder) {
                folders.push(installation.into());
            }
            folders.push(folder);
        }
    }
    folders
}

/// `/usr/local/cuda` for `/usr/local/cuda/bin`. The user's own `bin` belongs to no installation.
fn installation_of(programs: &Path) -> Option<&Path> {
    let parent = programs.parent()?;
    let is_part = PARTS_OF_AN_INSTALLATION
        .iter()
        .any(|name| programs.ends_with(name));
    let has_libraries = ["lib", "lib64", "libexec"]
        .iter()
        .any(|name| parent.join(name).is_dir());
    let is_users_own = env::home_dir().is_some_and(|home| home.join(".local").starts_with(parent));
    (is_part && has_libraries && !is_users_own).then_some(parent)
}

async fn folders_of_python(mut python: Command) -> Vec<PathBuf> {
    python.args(["-c", PRINT_PYTHON_FOLDERS]).current_dir("/");
    let Ok(output) = python.stdin(Stdio::null()).output().await else {
        return Vec::new();
    };
    let printed = String::from_utf8_lossy(&output.stdout);
    printed.lines().map(PathBuf::from).collect()
}

/// Leaves out the paths that are relative or do not exist, and the root, which would open all.
fn real_paths(paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    paths
        .iter()
        .filter(|path| path.is_absolute())
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| path.parent().is_some())
        .collect()
}

/// Landlock can only allow. So a folder that holds a secret is allowed entry by entry.
fn add_without(path: PathBuf, secrets: &BTreeSet<PathBuf>, allowed: &mut Vec<PathBuf>) {
    if secrets.iter().any(|secret| path.starts_with(secret)) {
        return;
    }
    if !secrets.iter().any(|secret| secret.starts_with(&path)) {
        allowed.push(path);
        return;
    }
    for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
        // A link could lead to a secret. What it leads to is reached if that is allowed itself.
        if !entry.path().is_symlink() {
            add_without(entry.path(), secrets, allowed);
        }
    }
}

/// What a launch on this slot writes to, besides its own folders.
pub fn devices(slot: &Slot) -> Vec<PathBuf> {
    let dev = Path::new("/dev");
    let mut paths = Vec::from(DEVICES.map(|name| dev.join(name)));
    if slot.gpus.is_empty() {
        return paths;
    }

    paths.extend(WRITTEN_BY_CUDA.map(PathBuf::from));
    for entry in fs::read_dir(dev).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if GPU_DEVICES.iter().any(|start| name.starts_with(start)) {
            paths.push(entry.path());
        }
    }
    paths
}

/// The runner's arguments that give each of these paths to `option`.
pub fn arguments<'p>(option: &str, paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<OsString> {
    let mut arguments = Vec::new();
    for path in paths {
        arguments.extend([OsStr::new(option).into(), path.into()]);
    }
    arguments
}

/// Asks the runner, since it is the one that has to use it.
pub fn has_landlock(runner: &Path) -> bool {
    let status = std::process::Command::new(runner)
        .arg("--has-landlock")
        .status();
    status.is_ok_and(|status| status.success())
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    #[test]
    fn a_folder_that_holds_a_secret_is_allowed_around_it() {
        let folder = TempDir::new().unwrap();
        let opt = folder.path();
        for name in ["cuda", "lab/tools", "lab/evalk/repos"] {
            fs::create_dir_all(opt.join(name)).unwrap();
        }
        std::os::unix::fs::symlink("lab/evalk", opt.join("link")).unwrap();

        let mut allowed = Vec::new();
        add_without(opt.into(), &[opt.join("lab/evalk")].into(), &mut allowed);
        allowed.sort();
        assert_eq!(allowed, [opt.join("cuda"), opt.join("lab/tools")]);
    }
}
