//! How this host reaches its package index: the address, the proxy and the certificates.
//!
//! uv does not read pip's settings, and an image's build does not see the host's. So they are
//! gathered here and passed on.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::process::Command;

/// Passed on as they are.
const VARIABLES: [&str; 12] = [
    "UV_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_INSECURE_HOST",
    "UV_HTTP_TIMEOUT",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];
/// Each of pip's settings, with the variables that give it to uv and to pip.
const PIP_SETTINGS: [(&str, &[&str]); 4] = [
    ("index-url", &INDEX_VARIABLES),
    ("extra-index-url", &["UV_EXTRA_INDEX_URL"]),
    ("trusted-host", &["UV_INSECURE_HOST", "PIP_TRUSTED_HOST"]),
    ("proxy", &["HTTP_PROXY", "HTTPS_PROXY"]),
];
const INDEX_VARIABLES: [&str; 2] = ["UV_DEFAULT_INDEX", "PIP_INDEX_URL"];
/// Where Debian and Fedora keep the certificates that the host trusts.
const SYSTEM_CERTIFICATES: [&str; 2] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
];

/// By the name that pip gives each.
type PipSettings = BTreeMap<String, String>;

pub struct IndexAccess {
    /// The environment variables that give uv and pip the index and the proxy.
    pub variables: BTreeMap<String, String>,
    pub certificates: Option<PathBuf>,
}

impl IndexAccess {
    /// The variables that name a file of certificates to uv and to pip.
    pub const CERTIFICATE_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "PIP_CERT"];

    /// The variables for a command that finds the file of certificates at `path`.
    pub fn variables_with(&self, path: &Path) -> BTreeMap<String, String> {
        let mut variables = self.variables.clone();
        if self.certificates.is_some() {
            for name in Self::CERTIFICATE_VARIABLES {
                variables.insert(name.into(), path.to_string_lossy().into_owned());
            }
        }
        variables
    }

    /// The variables for a command on the host itself.
    pub fn host_variables(&self) -> BTreeMap<String, String> {
        self.variables_with(&self.certificates.clone().unwrap_or_default())
    }

    /// Where uv and pip are set up differently, uv's setting wins.
    pub async fn of_this_host() -> Self {
        let pip = pip_settings().await;
        Self {
            variables: variables(&pip),
            certificates: certificates(&pip),
        }
    }
}

/// From the weakest source to the strongest: pip's settings, uv's index, the host's variables.
fn variables(pip: &PipSettings) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (setting, names) in PIP_SETTINGS {
        if let Some(value) = pip.get(setting) {
            for name in names {
                variables.insert(name.to_string(), value.clone());
            }
        }
    }
    if let Some(index) = uv_index() {
        for name in INDEX_VARIABLES {
            variables.insert(name.into(), index.clone());
        }
    }
    for name in VARIABLES {
        if let Some(value) = variable(name) {
            variables.insert(name.into(), value);
        }
    }
    variables
}

/// The first file that exists, of those that the host names.
fn certificates(pip: &PipSettings) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    candidates.extend(variable("SSL_CERT_FILE"));
    candidates.extend(pip.get("cert").cloned());
    candidates.extend(variable("REQUESTS_CA_BUNDLE"));
    candidates.extend(SYSTEM_CERTIFICATES.map(String::from));
    candidates
        .iter()
        .filter_map(|path| std::path::absolute(path).ok())
        .find(|path| path.is_file())
}

/// A variable that is empty counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// From pip's files, and then from its variables, which win.
async fn pip_settings() -> PipSettings {
    let listing = Command::new("python3")
        .args(["-m", "pip", "config", "list"])
        .output()
        .await;
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let mut settings: PipSettings = String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(pip_setting)
        .collect();

    let names = PIP_SETTINGS.map(|(name, _)| name);
    for name in names.into_iter().chain(["cert"]) {
        let variable_name = format!("PIP_{}", name.to_uppercase().replace('-', "_"));
        if let Some(value) = variable(&variable_name) {
            settings.insert(name.into(), value);
        }
    }
    settings
}

/// Reads a line like `global.index-url='https://...'`. A list has `\n` between its values.
fn pip_setting(line: &str) -> Option<(String, String)> {
    let (key, quoted) = line.split_once('=')?;
    let ("global" | "install", name) = key.split_once('.')? else {
        return None;
    };
    let value = quoted.trim_matches(['\'', '"']).replace("\\n", " ");
    Some((name.into(), value.trim().into()))
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct UvSettings {
    index_url: Option<String>,
    #[serde(default)]
    index: Vec<UvIndex>,
}

#[derive(Deserialize)]
struct UvIndex {
    url: String,
    #[serde(default)]
    default: bool,
}

/// The index that uv has been given in place of PyPI.
fn uv_index() -> Option<String> {
    if let Some(index) = variable("UV_DEFAULT_INDEX").or(variable("UV_INDEX_URL")) {
        return Some(index);
    }
    let config_home = match variable("XDG_CONFIG_HOME") {
        Some(folder) => Some(PathBuf::from(folder)),
        None => env::home_dir().map(|home| home.join(".config")),
    };
    let mut files = Vec::new();
    files.extend(variable("UV_CONFIG_FILE").map(PathBuf::from));
    files.extend(config_home.map(|folder| folder.join("uv/uv.toml")));
    files.push("/etc/uv/uv.toml".into());
    files.iter().find_map(|file| index_in_uv_file(file))
}

fn index_in_uv_file(file: &Path) -> Option<String> {
    let source = std::fs::read_to_string(file).ok()?;
    let settings: UvSettings = toml::from_str(&source).ok()?;
    match settings.index.into_iter().find(|index| index.default) {
        Some(index) => Some(index.url),
        None => settings.index_url,
    }
}
