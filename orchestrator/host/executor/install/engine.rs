//! Installs vLLM or SGLang on top of a task's pinned packages. Every executor runs the same script.

use std::collections::BTreeMap;

use crate::foundation::outcome::Failure;
use crate::host::executor::Sandbox;
use crate::host::executor::protocol::Request;
use crate::input::task::{Engine, Task};

/// Runs in the parent's tree, with the network. It documents the variables that it reads.
pub const SCRIPT: &str = include_str!("engine.py");
/// Begins the error of an installation that failed.
pub const FAILING: &str = "the engine did not install";
/// Adds system packages to an image.
pub const SYSTEM_SCRIPT: &str = include_str!("system.sh");

/// The scripts that the engines' Dockerfiles run, by name.
pub const DOCKERFILE_SCRIPTS: [(&str, &str); 5] = [
    ("system.sh", SYSTEM_SCRIPT),
    ("install.sh", super::SCRIPT),
    ("in_image.sh", include_str!("in_image.sh")),
    ("resolve.py", include_str!("resolve.py")),
    ("engine.py", SCRIPT),
];

/// Names the installation in a build's log.
pub fn describe(engine: Engine) -> String {
    format!("install {engine} for the parent's tree")
}

/// What [`SCRIPT`] is to be told: the task's `args`, and what evalk has worked out.
pub fn variables(task: &Task, engine: Engine, any_arm_rebuilds: bool) -> BTreeMap<String, String> {
    let mut variables = task.image.args.clone();
    variables.insert("ENGINE".into(), engine.to_string());
    variables.insert("NATIVE".into(), u8::from(any_arm_rebuilds).to_string());
    variables.insert("WHEEL".into(), task.wheel().unwrap_or_default());
    variables
}

/// Has a sandbox's commands find the engine in its tree, and what was installed beside it.
pub async fn add_to_search_paths(sandbox: &mut Sandbox, engine: Engine) -> Result<(), Failure> {
    let site = format!("{}/engine/site", sandbox.root);
    let source = format!("{}/{}", sandbox.root, engine.source_folder());
    let programs = format!("{site}/bin");
    for (name, folder) in [
        ("PATH", programs),
        ("PYTHONPATH", site),
        ("PYTHONPATH", source),
    ] {
        let request = Request::PrependPath {
            name: name.into(),
            folder,
        };
        sandbox.runner.send(&request).await?;
    }
    Ok(())
}
