//! How this host reaches its package index: the address, the proxy and the certificates.
//!
//! uv reads none of pip's settings, and an image's build sees none of the host's, so they are gathered here.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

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

pub struct IndexAccess {
    pub variables: BTreeMap<String, String>,
    pub certificates: Option<PathBuf>,
}

impl IndexAccess {
    /// The variables that name a file of certificates to uv and to pip.
    pub const CERTIFICATE_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "PIP_CERT"];

    /// Where uv and pip are set up differently, uv's setting wins.
    pub async fn of_this_host() -> Self {
        let pip = pip_settings().await;
        let mut variables = BTreeMap::new();
        for (setting, names) in PIP_SETTINGS {
            if let Some(value) = pip.get(setting) {
                variables.extend(names.iter().map(|name| (name.to_string(), value.clone())));
            }
        }
        if let Some(index) = uv_index() {
            variables.extend(INDEX_VARIABLES.map(|name| (name.into(), index.clone())));
        }
        variables.extend(
            VARIABLES
                .iter()
                .filter_map(|name| Some((name.to_string(), variable(name)?))),
        );

        let named = [
            variable("SSL_CERT_FILE"),
            pip.get("cert").cloned(),
            variable("REQUESTS_CA_BUNDLE"),
        ];
        let mut candidates = named
            .into_iter()
            .flatten()
            .chain(SYSTEM_CERTIFICATES.map(String::from));
        let certificates = candidates
            .find_map(|path| std::path::absolute(path).ok().filter(|path| path.is_file()));
        Self {
            variables,
            certificates,
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// By name, from pip's files and then from its variables.
async fn pip_settings() -> BTreeMap<String, String> {
    let listing = Command::new("python3")
        .args(["-m", "pip", "config", "list"])
        .output()
        .await;
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let mut settings = BTreeMap::new();
    // A line reads `global.index-url='https://...'`, with `\n` between the values of a list.
    for (key, value) in String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(|line| line.split_once('='))
    {
        if let Some(("global" | "install", name)) = key.split_once('.') {
            settings.insert(
                name.to_owned(),
                value
                    .trim_matches(['\'', '"'])
                    .replace("\\n", " ")
                    .trim()
                    .to_owned(),
            );
        }
    }
    for name in PIP_SETTINGS
        .map(|(name, _)| name)
        .into_iter()
        .chain(["cert"])
    {
        if let Some(value) = variable(&format!("PIP_{}", name.to_uppercase().replace('-', "_"))) {
            settings.insert(name.into(), value);
        }
    }
    settings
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
    let config_home = variable("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or(env::home_dir().map(|home| home.join(".config")));
    let files = [
        variable("UV_CONFIG_FILE").map(PathBuf::from),
        config_home.map(|folder| folder.join("uv/uv.toml")),
        Some("/etc/uv/uv.toml".into()),
    ];
    files.into_iter().flatten().find_map(|file| {
        let settings: UvSettings = toml::from_str(&std::fs::read_to_string(file).ok()?).ok()?;
        settings
            .index
            .into_iter()
            .find(|index| index.default)
            .map(|index| index.url)
            .or(settings.index_url)
    })
}
