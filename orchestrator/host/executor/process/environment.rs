//! The environment of a launch on the host: evalk's own, less its secrets and its shared folders.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::host::slot::Gpu;

/// Words that mark a variable as a credential.
const SECRET_WORDS: &[&str] = &["TOKEN", "SECRET", "PASSWORD", "KEY", "CREDENTIALS", "AUTH"];
/// Variables that lead to evalk's state or to a cache that all arms would share, or that keep an arm from having one.
const SHARED: &[&str] = &[
    "EVALK_HOME",
    "DOCKER_HOST",
    "HF_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "PYTHONPYCACHEPREFIX",
    "PYTHONDONTWRITEBYTECODE",
];

pub fn set(command: &mut Command, scratch: &Path, gpus: &[Gpu]) -> io::Result<()> {
    let withheld = |name: &str| {
        SHARED.contains(&name) || name.split('_').any(|word| SECRET_WORDS.contains(&word))
    };
    for (name, _) in
        env::vars_os().filter(|(name, _)| withheld(&name.to_string_lossy().to_uppercase()))
    {
        command.env_remove(name);
    }
    let home = scratch.join("home");
    std::fs::create_dir(&home)?;
    let gpus: Vec<_> = gpus.iter().map(|gpu| gpu.index.as_str()).collect();
    command
        .env("HOME", home)
        .env("TMPDIR", scratch)
        .env("CUDA_VISIBLE_DEVICES", gpus.join(","));
    // Makes CUDA number the devices as NVML does.
    command.env("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    command.env("HF_HUB_CACHE", crate::input::hub::model_cache());
    // The user's own Python packages are found by way of the real home.
    if let Some(real_home) = env::home_dir().filter(|_| env::var_os("PYTHONUSERBASE").is_none()) {
        command.env("PYTHONUSERBASE", real_home.join(".local"));
    }
    Ok(())
}

/// Has commands find a pinned environment's Python, and none of the user's own packages.
pub fn use_pinned(command: &mut Command, programs: PathBuf) -> io::Result<()> {
    let users = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs].into_iter().chain(env::split_paths(&users)))
        .map_err(io::Error::other)?;
    command
        .env("PATH", path)
        .env_remove("PYTHONPATH")
        .env_remove("PYTHONHOME");
    Ok(())
}
