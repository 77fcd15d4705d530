//! The built-in tasks' focused workloads: scripts that drive the code that the human optimised.

use std::collections::BTreeMap;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::own_files::TaskFolder;
use super::{Image, Task, WorkloadEntry, file, profile};
use crate::foundation::text;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks/focused");

/// A file in `tasks/focused`. It replaces all of a built-in task but its names, repository and commits.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Focused {
    /// Where it enters the engine, and what an iteration does.
    pub summary: String,
    #[serde(default)]
    pub gpus: usize,
    /// Nobody has yet measured that it can judge.
    #[serde(default)]
    pub unproved: bool,
    /// In place of the slim image of the pinned Python.
    base_image: Option<String>,
    #[serde(default, deserialize_with = "crate::foundation::text::scalars_as_text")]
    env: BTreeMap<String, String>,
    workload: Vec<WorkloadEntry>,
}

/// For one launch. It takes seconds, but a first import from a slow disk takes much longer.
const TIMEOUT_S: u32 = 600;

impl Focused {
    /// `None` if the task has no focused workload, or is not a built-in one.
    pub fn of(task: &Task) -> Option<Self> {
        super::catalogue::all()
            .find(|known| known.id == task.id && known.human_commit == task.human_commit)?;
        let source = FILES
            .get_file(format!("{}.toml", task.id))?
            .contents_utf8()?;
        Some(text::from_toml(source).expect("a valid focused workload"))
    }

    pub fn task(self, audited: &Task) -> Result<Task, String> {
        let mut env = profile::focused_env(audited.profile.as_deref().unwrap_or_default())?;
        env.extend(self.env);
        let mut task = Task {
            profile: None,
            gpus: self.gpus,
            timeout_s: TIMEOUT_S,
            models: Vec::new(),
            data: Vec::new(),
            env,
            image: Image::default(),
            build: None,
            server: None,
            workloads: self.workload,
            check: None,
            published: None,
            audit: None,
            ..audited.clone()
        };
        task.workloads[0].take_turns = task.gpus == 0;
        file::validate(&task)?;
        file::read_own_files(&mut task, TaskFolder::BuiltIn(&FILES))?;
        if let Some(pins) = task.pins() {
            task.image.base = self
                .base_image
                .unwrap_or(format!("python:{}-slim", pins.python));
        }
        Ok(task)
    }
}
