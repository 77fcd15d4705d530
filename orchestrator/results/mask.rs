//! Hides what should not leave the host: tokens, host names, home paths and GPU UUIDs.

use std::borrow::Cow;

use regex::Regex;
use serde_json::Value;

use crate::foundation::error::Result;
use crate::foundation::home::Home;
use crate::storage::Store;

const SHAPES: [(&str, &str); 6] = [
    (
        r"\b(?:hf_|sk-|gh[pousr]_|github_pat_)[A-Za-z0-9_-]{20,}",
        "[token]",
    ),
    (
        r"(\bBearer |--(?:api[-_]key|hf[-_]token|token)[ =]|_(?:TOKEN|API_KEY)=)[A-Za-z0-9._~+/-]{8,}",
        "${1}[token]",
    ),
    (r"(://)[^/\s:@]+:[^/\s@]+@", "${1}[token]@"),
    (
        r"\b(?:GPU|MIG)-[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        "[gpu]",
    ),
    (
        r"\b(?:10\.[0-9]{1,3}|192\.168|172\.(?:1[6-9]|2[0-9]|3[01]))\.[0-9]{1,3}\.[0-9]{1,3}(:[0-9])",
        "[host]${1}",
    ),
    (
        r#"(^|[\s"'=:(\[,])(?:/\w+)?/(?:home|[Uu]sers)/[^/\s"':]+"#,
        "${1}[home]",
    ),
];
/// Hosts are often named after what they run, and such a name is both harmless and all over the logs.
const PLAIN_HOSTS: [&str; 8] = [
    "",
    "localhost",
    "debian",
    "ubuntu",
    "vllm",
    "sglang",
    "gpu",
    "server",
];
/// These name a result, and masking them could make two results one.
const NAMES: [&str; 4] = ["item_id", "task_id", "agent_name", "model_name"];

pub struct Mask(Vec<(Regex, &'static str)>);

impl Mask {
    /// Knows this host's own secrets and paths, and every host that the store has heard of.
    pub async fn new(home: &Home, store: &Store) -> Result<Self> {
        let mut hosts = store.hosts().await?;
        hosts.push(
            rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned(),
        );
        let folders = [home.path().into()]
            .into_iter()
            .chain(home.path().canonicalize())
            .chain(std::env::home_dir());
        let folders = folders
            .map(|folder: std::path::PathBuf| folder.to_string_lossy().into_owned())
            .collect();
        Ok(Self::of(
            crate::input::hub::tokens()
                .chain(std::env::var("OPENAI_API_KEY"))
                .collect(),
            folders,
            hosts,
        ))
    }

    fn of(tokens: Vec<String>, folders: Vec<String>, hosts: Vec<String>) -> Self {
        let tokens = tokens
            .iter()
            .filter(|token| token.len() >= 6)
            .map(|token| (regex::escape(token), "[token]"));
        let folders = folders
            .iter()
            .map(|folder| folder.trim_end_matches('/'))
            .filter(|folder| !folder.is_empty());
        let folders = folders.map(|folder| {
            (
                format!(r"(^|[^\w.-]){}($|[^\w.-])", regex::escape(folder)),
                "${1}[home]${2}",
            )
        });
        let names = hosts
            .iter()
            .flat_map(|host| [host.as_str(), host.split('.').next().unwrap_or(host)]);
        let names = names
            .filter(|name| !PLAIN_HOSTS.contains(name))
            .map(|name| (format!(r"\b{}\b", regex::escape(name)), "[host]"));
        let rules = tokens
            .chain(folders)
            .chain(SHAPES.map(|(shape, with)| (shape.into(), with)))
            .chain(names);
        // An ASCII word boundary lets the search stay with its fast engine.
        Self(
            rules
                .filter_map(|(pattern, with)| {
                    Some((Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).ok()?, with))
                })
                .collect(),
        )
    }

    pub fn text(&self, text: &mut String) {
        for (pattern, replacement) in &self.0 {
            if let Cow::Owned(masked) = pattern.replace_all(text, *replacement) {
                *text = masked;
            }
        }
    }

    /// Every string in it, at any depth.
    pub fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(values) => values.iter_mut().for_each(|value| self.value(value)),
            Value::Object(fields) => {
                fields
                    .iter_mut()
                    .filter(|(name, _)| !NAMES.contains(&name.as_str()))
                    .for_each(|(_, value)| self.value(value));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_all_else_stays() {
        let mask = Mask::of(
            vec!["s3cr3t.".into()],
            vec!["/root".into(), "/".into()],
            vec!["node7.lab.example".into(), "vllm".into()],
        );
        let token = format!("hf_{}", "a".repeat(34));
        for (text, masked) in [
            (
                format!("s3cr3t. {token} --api-key=abcdefgh1").as_str(),
                "[token] [token] --api-key=[token]",
            ),
            (
                "\"/root/a.py\" /home/user/x PATH=/data/users/user:/x",
                "\"[home]/a.py\" [home]/x PATH=[home]:/x",
            ),
            (
                "node7.lab.example, node7:22 and tcp://10.0.0.7:29500",
                "[host], [host]:22 and tcp://[host]:29500",
            ),
            ("GPU-0a1b2c3d-0000-1111-2222-333344445555", "[gpu]"),
        ] {
            let mut text = text.to_owned();
            for _twice in 0..2 {
                mask.text(&mut text);
                assert_eq!(text, masked);
            }
        }
        let harmless = "vllm hf_overrides /rootfs a/root/b node77 cudnn 10.3.7.77 eos_token=tokenizer.eos docs/home/a.md";
        let mut text = harmless.to_owned();
        mask.text(&mut text);
        assert_eq!(text, harmless);
    }
}
