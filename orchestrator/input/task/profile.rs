//! Fills in the defaults that all tasks of one engine share, from `tasks/profiles`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Build, Builtin, Check, Data, PathSet, Task, WorkloadEntry};
use crate::foundation::text::scalars_as_text;

const VLLM: &str = include_str!("../../../tasks/profiles/vllm.toml");
const SGLANG: &str = include_str!("../../../tasks/profiles/sglang.toml");

/// Where commands find ShareGPT, the data set that both engines' clients read.
pub const SHAREGPT: &str = "$EVALK_DATA/sharegpt.json";
pub const SHAREGPT_FILE: &str = "sharegpt.json";
const SHAREGPT_SOURCE: &str = "hf://datasets/anon8231489123/ShareGPT_Vicuna_unfiltered/\
                               ShareGPT_V3_unfiltered_cleaned_split.json";
const SHAREGPT_SHA256: &str = "35f0e213ce091ed9b9af2a1f0755e9d39f9ccec34ab281cd4ca60d70f6479ba4";

/// The build of an engine that evalk has installed on pins. The installation writes this script,
/// which works under every executor.
const REBUILD: &str = "sh ../engine/rebuild.sh";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Profile {
    repo: String,
    engine_module: String,
    protected: PathSet,
    dockerfile: String,
    /// The route that answers 2xx once the engine's server is ready.
    ready: String,
    #[serde(deserialize_with = "scalars_as_text")]
    env: BTreeMap<String, String>,
    /// Added to `env` for a focused workload.
    #[serde(deserialize_with = "scalars_as_text")]
    focused_env: BTreeMap<String, String>,
    build: Build,
}

impl Profile {
    fn named(engine: &str) -> Result<Self, String> {
        let source = match engine {
            "vllm" => VLLM,
            "sglang" => SGLANG,
            _ => return Err("`profile` must be \"vllm\" or \"sglang\"".into()),
        };
        Ok(toml::from_str(source).expect("a valid profile"))
    }
}

/// The variables that every focused workload of this engine has.
pub fn focused_env(engine: &str) -> Result<BTreeMap<String, String>, String> {
    let profile = Profile::named(engine)?;
    let mut env = profile.env;
    env.extend(profile.focused_env);
    Ok(env)
}

/// Fills in whatever the task leaves out. Protected paths and variables are added to its own.
pub fn apply(task: &mut Task) -> Result<(), String> {
    let Some(engine) = &task.profile else {
        return Ok(());
    };
    let profile = Profile::named(engine)?;

    if task.repo.is_empty() {
        task.repo = profile.repo;
    }
    task.engine_module.get_or_insert(profile.engine_module);
    task.protected = task.protected.union(&profile.protected);
    for (name, value) in profile.env {
        task.env.entry(name).or_insert(value);
    }

    if !task.image.ready_made {
        task.image.dockerfile.get_or_insert(profile.dockerfile);
        let mut build = profile.build;
        if task.engine().is_some() && names_pins(task) {
            build.command = REBUILD.into();
        }
        task.build.get_or_insert(build);
    }
    if let Some(server) = &mut task.server {
        server.ready.get_or_insert(profile.ready);
    }

    add_built_in_check(task);
    add_sharegpt(task);
    Ok(())
}

/// The task has not been validated yet, so it may have no workload.
fn names_pins(task: &Task) -> bool {
    let primary = task.workloads.first();
    primary.is_some_and(|entry| entry.requirements.is_some())
}

/// A task whose primary workload is a script gets none, since a script's answers are checked as it
/// runs.
fn add_built_in_check(task: &mut Task) {
    // The task has not been validated yet, so it may have no workload.
    let is_focused = task.workloads.first().is_some_and(WorkloadEntry::is_script);
    if task.check.is_none() && !is_focused {
        task.check = Some(Check {
            command: None,
            builtin: Some(Builtin::Completions),
            server: None,
        });
    }
}

/// Adds ShareGPT to the task's data, if a command reads it and the task gives no source for it.
fn add_sharegpt(task: &mut Task) {
    let is_read = task.commands().any(|command| command.contains(SHAREGPT));
    let has_source = task.data.iter().any(|data| data.file == SHAREGPT_FILE);
    if is_read && !has_source {
        task.data.push(Data {
            source: SHAREGPT_SOURCE.into(),
            file: SHAREGPT_FILE.into(),
            sha256: SHAREGPT_SHA256.into(),
        });
    }
}
