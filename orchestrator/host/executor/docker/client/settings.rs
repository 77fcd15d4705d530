//! What the user has told the `docker` command: which engine, which logins and which proxies.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::{env, fs};

use bollard::auth::DockerCredentials;
use docker_credential::DockerCredential;
use serde::Deserialize;
use serde_json::Value;

use crate::foundation::digest;

const DEFAULT_CONTEXT: &str = "default";
/// The name under which `docker login` keeps Docker Hub's credentials.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// Each key of a set of proxies, with the variable that it stands for.
const PROXY_VARIABLES: [(&str, &str); 5] = [
    ("httpProxy", "HTTP_PROXY"),
    ("httpsProxy", "HTTPS_PROXY"),
    ("ftpProxy", "FTP_PROXY"),
    ("allProxy", "ALL_PROXY"),
    ("noProxy", "NO_PROXY"),
];

/// The parts of `config.json` that evalk reads itself.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Config {
    current_context: String,
    /// By the engine's address, or `default`.
    proxies: BTreeMap<String, BTreeMap<String, String>>,
}

/// The engine's address, or `None` for the usual socket. It fails for a context that is not there.
pub fn engine_address() -> Result<Option<String>, String> {
    if let Some(address) = variable("DOCKER_HOST") {
        return Ok(Some(address));
    }
    let context = variable("DOCKER_CONTEXT").unwrap_or_else(|| config().current_context);
    if context.is_empty() || context == DEFAULT_CONTEXT {
        return Ok(None);
    }
    match address_of_context(&context) {
        Some(address) => Ok(Some(address)),
        None => Err(format!("`docker context ls` has no context `{context}`")),
    }
}

fn address_of_context(name: &str) -> Option<String> {
    let context = folder()?
        .join("contexts/meta")
        .join(digest::sha256(name.as_bytes()));
    let meta: Value = serde_json::from_slice(&fs::read(context.join("meta.json")).ok()?).ok()?;
    Some(meta["Endpoints"]["docker"]["Host"].as_str()?.into())
}

/// The arguments that `docker build` would give a build.
pub fn build_proxies() -> HashMap<String, String> {
    let mut by_engine = config().proxies;
    let address = engine_address().unwrap_or_default().unwrap_or_default();
    let proxies = by_engine.remove(&address);
    let proxies = proxies
        .or(by_engine.remove(DEFAULT_CONTEXT))
        .unwrap_or_default();

    let mut arguments = HashMap::new();
    for (key, variable) in PROXY_VARIABLES {
        if let Some(value) = proxies.get(key) {
            arguments.insert(variable.to_owned(), value.clone());
            arguments.insert(variable.to_lowercase(), value.clone());
        }
    }
    arguments
}

/// What `docker login` has stored for the registry of this image, itself or through a helper.
pub fn credentials(reference: &str) -> Option<DockerCredentials> {
    let registry = registry_of(reference);
    let mut credentials = DockerCredentials {
        serveraddress: Some(registry.into()),
        ..Default::default()
    };
    match docker_credential::get_credential(registry) {
        Ok(DockerCredential::IdentityToken(token)) => credentials.identitytoken = Some(token),
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            credentials.username = Some(name);
            credentials.password = Some(password);
        }
        Err(error) => {
            tracing::debug!("pulling from {registry} without a login: {error}");
            return None;
        }
    }
    Some(credentials)
}

/// The first part of a name is a registry only if it looks like a host's.
fn registry_of(reference: &str) -> &str {
    match reference.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) => DOCKER_HUB,
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => first,
        _ => DOCKER_HUB,
    }
}

fn config() -> Config {
    let json = folder().and_then(|folder| fs::read(folder.join("config.json")).ok());
    serde_json::from_slice(&json.unwrap_or_default()).unwrap_or_default()
}

fn folder() -> Option<PathBuf> {
    match variable("DOCKER_CONFIG") {
        Some(folder) => Some(folder.into()),
        None => Some(env::home_dir()?.join(".docker")),
    }
}

/// A variable that is empty counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_images_name_tells_its_registry() {
        for (reference, registry) in [
            ("python:3.11", DOCKER_HUB),
            ("nvidia/cuda:12.4.1", DOCKER_HUB),
            ("docker.io/nvidia/cuda", DOCKER_HUB),
            ("nvcr.io/nvidia/cuda", "nvcr.io"),
            ("localhost:5000/cuda", "localhost:5000"),
        ] {
            assert_eq!(registry_of(reference), registry);
        }
    }
}
