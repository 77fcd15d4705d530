//! The tasks that are built into the binary.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use super::{Focused, Task, Variant, file};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::text::{self, Pattern};

/// Where the patches for these tasks are published.
pub const PATCHES: &str = "hf://datasets/Inferencebench/pass-at-k-samples";
pub const AUDIT_CAVEAT: &str =
    "an unverified hint, model-written from the source and never run on a GPU";
const HINT: &str = "`evalk tasks list` shows the built-in tasks; a task file is given by its path";
/// The shortest abbreviation of a commit that is taken as one.
const SHORT_HASH: usize = 4;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks/catalogue");
static ENTRIES: LazyLock<Vec<(Task, &str)>> = LazyLock::new(|| {
    let sources = FILES.files().filter_map(include_dir::File::contents_utf8);
    let mut entries: Vec<_> = sources
        .map(|source| (source.parse::<Task>().expect("a valid task"), source))
        .collect();
    entries.sort_by(|(a, _), (b, _)| (&b.profile, &a.id).cmp(&(&a.profile, &b.id)));
    entries
});

/// What reading a task's source suggests about it. See [`AUDIT_CAVEAT`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    pub pull_request: Option<u32>,
    pub measurable: Measurable,
    pub published_reaches_change: Reaches,
    pub reason: String,
    /// How the task's own commands differ from the published one.
    pub differences: String,
    /// Why it is expected not to run as it stands.
    pub obstacle: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Measurable {
    Likely,
    Doubtful,
    No,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reaches {
    Yes,
    Unsure,
    No,
}

/// Which of a built-in task's workloads to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WorkloadChoice {
    /// The task's own commands
    #[default]
    Audited,
    /// ISO-Bench's command, changed only as far as it must be to start
    Published,
    /// A script that drives the code that the human optimised; most need no GPU
    Focused,
}

/// The workloads that a built-in task offers.
pub(crate) fn workloads(task: &Task) -> Vec<WorkloadChoice> {
    let mut offered = vec![WorkloadChoice::Audited, WorkloadChoice::Published];
    if Focused::of(task).is_some() {
        offered.push(WorkloadChoice::Focused);
    }
    offered
}

pub fn all() -> impl Iterator<Item = &'static Task> {
    ENTRIES.iter().map(|(task, _)| task)
}

/// A task file, or else the built-in task with this id, alias or start of the human's commit.
pub fn find(name: &Path, variant: Variant) -> Result<Task> {
    let word = name.to_string_lossy().to_lowercase();
    let commit = word
        .rsplit('-')
        .next()
        .filter(|commit| commit.len() >= SHORT_HASH);
    let by_commit = |task: &Task| {
        let prefixes = [
            String::new(),
            format!("{}-", task.profile.as_deref().unwrap_or_default()),
        ];
        commit.is_some_and(|commit| {
            task.human_commit.starts_with(commit)
                && prefixes.iter().any(|p| word == format!("{p}{commit}"))
        })
    };
    let found: Vec<_> = ENTRIES
        .iter()
        .filter(|(task, _)| task.aliases.contains(&word) || by_commit(task))
        .collect();
    let problem = match found[..] {
        _ if looks_like_path(&word) || name.is_file() => return file::load(name, variant),
        [(_, source)] => {
            return file::parse(source, variant).map_err(|problem| Error::BadTask {
                path: name.into(),
                problem,
            });
        }
        [] => {
            let names = all()
                .flat_map(|task| task.aliases.iter().chain([&task.id]))
                .map(String::as_str);
            let nearest = text::nearest(&word, names).unwrap_or_default();
            format!(
                "there is no task `{}` (did you mean `{nearest}`?)",
                text::one_line(&word, 80)
            )
        }
        _ => format!("`{word}` is the start of {} tasks' commits", found.len()),
    };
    Err(Error::Usage {
        problem,
        hint: HINT.into(),
    })
}

/// Like [`find`], with a choice of all the workloads.
pub(crate) fn choose(name: &Path, workload: WorkloadChoice) -> Result<Task> {
    let variant = if workload == WorkloadChoice::Published {
        Variant::Published
    } else {
        Variant::Audited
    };
    let task = find(name, variant)?;
    if workload != WorkloadChoice::Focused || task.is_focused() {
        return Ok(task);
    }
    match Focused::of(&task) {
        Some(focused) => focused.task(&task).map_err(|problem| Error::BadTask { path: name.into(), problem }),
        None => Err(Error::Usage {
            problem: format!("the task {} has no focused workload", text::one_line(&task.id, 80)),
            hint: "`evalk tasks list` shows which built-in tasks have one; in a task file it is a first workload with a `script`".into(),
        }),
    }
}

/// The tasks that these names, folders and globs stand for, each once. With none, all the built-in ones.
pub fn find_all(names: &[PathBuf], variant: Variant) -> Result<Vec<Task>> {
    let workload = if variant == Variant::Published {
        WorkloadChoice::Published
    } else {
        WorkloadChoice::Audited
    };
    choose_all(names, workload)
}

/// Like [`find_all`], with a choice of all the workloads. A glob passes over the built-in tasks that lack this one.
pub(crate) fn choose_all(names: &[PathBuf], workload: WorkloadChoice) -> Result<Vec<Task>> {
    let (everything, mut tasks) = (["*".into()], Vec::<Task>::new());
    for name in if names.is_empty() { &everything } else { names } {
        for name in expand(name, workload)? {
            let task = choose(&name, workload)?;
            match tasks.iter().find(|other| other.id == task.id) {
                None => tasks.push(task),
                Some(other) if digest::key(other) == digest::key(&task) => {}
                Some(_) => {
                    let problem = format!(
                        "another task has the id `{}` too",
                        text::one_line(&task.id, 80)
                    );
                    return Err(Error::BadTask {
                        path: name,
                        problem,
                    });
                }
            }
        }
    }
    Ok(tasks)
}

pub fn looks_like_path(name: &str) -> bool {
    name.contains('/') || name.ends_with(".toml")
}

fn expand(name: &Path, workload: WorkloadChoice) -> Result<Vec<PathBuf>> {
    let word = name.to_string_lossy();
    let files = |folder: &Path, glob: &str| {
        let (pattern, entries) = (
            Pattern::new(glob),
            std::fs::read_dir(Path::new(".").join(folder))
                .into_iter()
                .flatten(),
        );
        let names = entries
            .flatten()
            .map(|entry| entry.file_name())
            .filter(|name| pattern.matches(&name.to_string_lossy()));
        names
            .map(|name| folder.join(name))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    };
    let found: Vec<_> = if name.is_dir() {
        files(name, "*.toml")
    } else if name.exists() || !word.contains(['*', '?', '[', '{']) {
        vec![name.into()]
    } else if looks_like_path(&word) {
        files(
            name.parent().unwrap_or(name),
            &name.file_name().unwrap_or_default().to_string_lossy(),
        )
    } else {
        let pattern = Pattern::new(&word.to_lowercase());
        let matches = |task: &&Task| {
            task.aliases
                .iter()
                .chain([&task.id])
                .any(|name| pattern.matches(name))
        };
        all()
            .filter(matches)
            .filter(|task| workloads(task).contains(&workload))
            .map(|task| task.id.clone().into())
            .collect()
    };
    if found.is_empty() {
        return Err(Error::Usage {
            problem: format!("no task matches `{}`", text::one_line(&word, 200)),
            hint: HINT.into(),
        });
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_is_found_by_each_of_its_names_in_both_variants() {
        assert_eq!(all().count(), 54);
        for task in all() {
            let commit = [
                task.human_commit.clone(),
                task.human_commit[..7].to_uppercase(),
            ];
            for name in task.aliases.iter().chain([&task.id]).chain(&commit) {
                assert_eq!(
                    find(Path::new(name), Variant::Published).unwrap().id,
                    task.id
                );
            }
            assert!(
                task.check.is_some() && !task.models.is_empty(),
                "{}",
                task.id
            );
        }
    }

    #[test]
    fn a_near_miss_names_its_neighbour() {
        let error = find(Path::new("vllm-core-0004"), Variant::Audited).unwrap_err();
        assert_eq!(
            error.to_string(),
            "there is no task `vllm-core-0004` (did you mean `vllm_core-0004`?)"
        );
        assert!(find(Path::new("sglang-b55ed6ef"), Variant::Audited).is_err());
    }
}
