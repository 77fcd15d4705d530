//! The environment variables of a launch on the host: evalk's own, without secrets or shared
//! folders.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::host::slot::Gpu;
use crate::input::hub::model_cache;

/// Words that mark a variable as a credential.
const SECRET_WORDS: &[&str] = &["TOKEN", "SECRET", "PASSWORD", "KEY", "CREDENTIALS", "AUTH"];
const WITHHELD: &[&str] = &[
    // These lead to evalk's own state.
    "EVALK_HOME",
    "DOCKER_HOST",
    // These lead to a cache that all arms would share.
    "HF_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "PYTHONPYCACHEPREFIX",
    // This would keep an arm from having a cache of its own.
    "PYTHONDONTWRITEBYTECODE",
];

/// Gives a launch its own home and temporary folder, both in `scratch`, and only these GPUs.
pub fn set(command: &mut Command, scratch: &Path, gpus: &[Gpu]) -> io::Result<()> {
    for (name, _) in env::vars_os() {
        if is_withheld(&name.to_string_lossy()) {
            command.env_remove(name);
        }
    }

    let home = scratch.join("home");
    fs::create_dir(&home)?;
    command.env("HOME", home);
    command.env("TMPDIR", scratch);
    command.env("HF_HUB_CACHE", model_cache());
    // Python finds the user's own packages by way of the real home.
    if env::var_os("PYTHONUSERBASE").is_none()
        && let Some(real_home) = env::home_dir()
    {
        command.env("PYTHONUSERBASE", real_home.join(".local"));
    }

    let indexes: Vec<&str> = gpus.iter().map(|gpu| gpu.index.as_str()).collect();
    command.env("CUDA_VISIBLE_DEVICES", indexes.join(","));
    // This makes CUDA number the devices as NVML does.
    command.env("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    Ok(())
}

/// Has commands find a pinned environment's Python, and none of the user's own packages.
pub fn use_pinned(command: &mut Command, programs: PathBuf) -> io::Result<()> {
    let mut folders = vec![programs];
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    command.env("PATH", env::join_paths(folders).map_err(io::Error::other)?);
    command.env_remove("PYTHONPATH");
    command.env_remove("PYTHONHOME");
    Ok(())
}

fn is_withheld(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_secret = name.split('_').any(|word| SECRET_WORDS.contains(&word));
    is_secret || WITHHELD.contains(&name.as_str())
}
