//! What all tasks of one engine share.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Build, Builtin, Check, Data, PathSet, Task, WorkloadEntry};

const PROFILES: &[(&str, &str)] = &[
    ("vllm", include_str!("../../../tasks/profiles/vllm.toml")),
    (
        "sglang",
        include_str!("../../../tasks/profiles/sglang.toml"),
    ),
];

/// Both engines' clients read this data set.
pub const SHAREGPT: &str = "$EVALK_DATA/sharegpt.json";
const SHAREGPT_SOURCE: &str = "hf://datasets/anon8231489123/ShareGPT_Vicuna_unfiltered/ShareGPT_V3_unfiltered_cleaned_split.json";
const SHAREGPT_SHA256: &str = "35f0e213ce091ed9b9af2a1f0755e9d39f9ccec34ab281cd4ca60d70f6479ba4";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Profile {
    repo: String,
    engine_module: String,
    protected: PathSet,
    dockerfile: String,
    ready: String,
    #[serde(deserialize_with = "crate::foundation::text::scalars_as_text")]
    env: BTreeMap<String, String>,
    /// Added to `env` for a focused workload.
    #[serde(deserialize_with = "crate::foundation::text::scalars_as_text")]
    focused_env: BTreeMap<String, String>,
    build: Build,
}

fn named(name: &str) -> Result<Profile, String> {
    let found = PROFILES.iter().find(|(known, _)| *known == name);
    let (_, source) = found.ok_or("`profile` must be \"vllm\" or \"sglang\"")?;
    Ok(toml::from_str(source).expect("a valid profile"))
}

/// The variables that every focused workload of this engine has.
pub fn focused_env(name: &str) -> Result<BTreeMap<String, String>, String> {
    let profile = named(name)?;
    Ok(profile.env.into_iter().chain(profile.focused_env).collect())
}

/// Fills in whatever the task leaves unsaid. Protected paths and variables are added to the task's own.
pub fn apply(task: &mut Task) -> Result<(), String> {
    let Some(name) = &task.profile else {
        return Ok(());
    };
    let profile = named(name)?;

    if task.repo.is_empty() {
        task.repo = profile.repo;
    }
    task.engine_module.get_or_insert(profile.engine_module);
    task.protected = task.protected.union(&profile.protected);
    task.env = profile
        .env
        .into_iter()
        .chain(std::mem::take(&mut task.env))
        .collect();
    if !task.image.ready_made {
        task.image.dockerfile.get_or_insert(profile.dockerfile);
        task.build.get_or_insert(profile.build);
    }
    if let Some(server) = &mut task.server {
        server.ready.get_or_insert(profile.ready);
    }
    if !task.workloads.first().is_some_and(WorkloadEntry::is_script) {
        task.check.get_or_insert(Check {
            command: None,
            builtin: Some(Builtin::Completions),
            server: None,
        });
    }
    if task.commands().any(|command| command.contains(SHAREGPT))
        && task.data.iter().all(|data| data.file != "sharegpt.json")
    {
        task.data.push(Data {
            source: SHAREGPT_SOURCE.into(),
            file: "sharegpt.json".into(),
            sha256: SHAREGPT_SHA256.into(),
        });
    }
    Ok(())
}
