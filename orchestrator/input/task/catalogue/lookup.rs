//! Finds the one task that a name stands for: a task file, or a built-in task.

use std::path::Path;

use super::{BUILT_IN_TASKS, BuiltInTask, WorkloadChoice, all, bad_name, load, names_of};
use crate::foundation::error::{Error, Result};
use crate::foundation::text::{nearest, one_line};
use crate::input::task::file::{self, bad_task};
use crate::input::task::{Focused, Task, Variant};

/// The shortest abbreviation of a commit that is taken as one.
const MIN_HASH_DIGITS: usize = 4;

/// Loads a task file, or else the built-in task with this id, alias or start of the human's commit.
pub fn find(name: &Path, variant: Variant) -> Result<Task> {
    let lowercase = name.to_string_lossy().to_lowercase();
    if looks_like_path(&lowercase) || name.is_file() {
        return file::load(name, variant);
    }

    let built_in = find_built_in(&lowercase)?;
    load(built_in.source, variant).map_err(|problem| bad_task(name, problem))
}

/// Like [`find`], but it can also give a built-in task its focused workload.
pub(crate) fn choose(name: &Path, workload: WorkloadChoice) -> Result<Task> {
    match workload {
        WorkloadChoice::Audited => find(name, Variant::Audited),
        WorkloadChoice::Published => find(name, Variant::Published),
        WorkloadChoice::Focused => find_focused(name),
    }
}

/// Whether a name is taken as a task file's path, even if there is no such file.
pub fn looks_like_path(name: &str) -> bool {
    name.contains('/') || name.ends_with(".toml")
}

fn find_built_in(name: &str) -> Result<&'static BuiltInTask> {
    let matches: Vec<_> = BUILT_IN_TASKS
        .iter()
        .filter(|built_in| is_named(&built_in.task, name))
        .collect();

    match matches[..] {
        [only] => Ok(only),
        [] => {
            let suggestion = nearest(name, all().flat_map(names_of)).unwrap_or_default();
            Err(bad_name(format!(
                "there is no task `{}` (did you mean `{suggestion}`?)",
                one_line(name, 80)
            )))
        }
        _ => Err(bad_name(format!(
            "`{name}` is the start of {} tasks' commits",
            matches.len()
        ))),
    }
}

/// Whether `name` is an alias, `COMMIT` or `ENGINE-COMMIT`, where the human's commit may be
/// abbreviated. A built-in task's id has the last of these forms.
fn is_named(task: &Task, name: &str) -> bool {
    if task.aliases.iter().any(|alias| alias == name) {
        return true;
    }

    let commit = match name.rsplit_once('-') {
        None => name,
        Some((engine, commit)) if task.profile.as_deref() == Some(engine) => commit,
        Some(_) => return false,
    };
    commit.len() >= MIN_HASH_DIGITS && task.human_commit.starts_with(commit)
}

fn find_focused(name: &Path) -> Result<Task> {
    let task = find(name, Variant::Audited)?;
    if task.is_focused() {
        return Ok(task);
    }

    let Some(focused) = Focused::of(&task) else {
        let id = one_line(&task.id, 80);
        let hint = "`evalk tasks list` shows which built-in tasks have one; in a task file it is \
                    a first workload with a `script`";
        return Err(Error::Usage {
            problem: format!("the task {id} has no focused workload"),
            hint: hint.into(),
        });
    };
    focused
        .task(&task)
        .map_err(|problem| bad_task(name, problem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_is_found_by_each_of_its_names_in_both_variants() {
        assert_eq!(all().count(), 54);
        for task in all() {
            let short_commit = task.human_commit[..7].to_uppercase();
            let commits = [task.human_commit.as_str(), short_commit.as_str()];
            for name in names_of(task).chain(commits) {
                let found = find(Path::new(name), Variant::Published).unwrap();
                assert_eq!(found.id, task.id);
            }

            assert!(task.check.is_some(), "{}", task.id);
            assert!(!task.models.is_empty(), "{}", task.id);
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
