//! The settings that evalk shares with the Hub's own tools: the token, the cache and offline mode.

use std::path::{self, PathBuf};
use std::{env, fs};

pub fn has_token() -> bool {
    tokens().next().is_some()
}

/// The tokens from every place in which the Hub's tools look for one. The first is the one in use.
pub(crate) fn tokens() -> impl Iterator<Item = String> {
    let candidates = [
        env::var("HF_TOKEN").ok(),
        env::var("HUGGING_FACE_HUB_TOKEN").ok(),
        env::var_os("HF_TOKEN_PATH").and_then(|path| fs::read_to_string(path).ok()),
        fs::read_to_string(hf_hub::hf_home().join("token")).ok(),
    ];
    candidates
        .into_iter()
        .flatten()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty())
}

/// The folder in which the Hub's tools keep models.
pub fn model_cache() -> PathBuf {
    let folder = hf_hub::resolve_cache_dir();
    path::absolute(&folder).unwrap_or(folder)
}

/// The files and folders that hold a token, or models that a task has not asked for.
pub(crate) fn private_paths() -> Vec<PathBuf> {
    let mut paths = vec![hf_hub::hf_home(), model_cache()];
    paths.extend(env::var_os("HF_TOKEN_PATH").map(PathBuf::from));
    paths
        .iter()
        .filter_map(|path| path::absolute(path).ok())
        .collect()
}

pub fn is_offline() -> bool {
    let value = env::var("HF_HUB_OFFLINE").unwrap_or_default();
    matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on")
}
