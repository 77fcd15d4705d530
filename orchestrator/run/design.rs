//! Reads a study's file: the keys of a task, shared by named arms that each override some of them.

use std::num::NonZeroU16;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::analysis::parse::Limits;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::foundation::text::{self, MIB, one_line};
use crate::input::task::{self, Task, Variant};
use crate::run::evaluate;
use crate::trees::git::{self, Network, WriteError};
use crate::trees::patch::Changes;

const NAME_WIDTH: usize = 60;

/// A study to measure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    pub id: String,
    /// The timed launches of each arm.
    pub launches: u32,
    /// What a request must meet to count towards goodput.
    pub limits: Limits,
    /// Never empty.
    pub arms: Vec<Arm>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    pub name: String,
    /// Its parent and its human are both the arm's commit.
    pub task: Task,
    /// The arm has workloads of its own. All other arms are measured by the first arm's client.
    pub is_own_client: bool,
}

/// A study as its file writes it.
#[derive(Deserialize)]
struct StudyFile {
    id: String,
    launches: Option<NonZeroU16>,
    #[serde(default)]
    goodput: Limits,
    arm: Vec<Table>,
    /// All other keys, which are a task's.
    #[serde(flatten)]
    shared: Table,
}

/// Turns each `[[arm]]` of one file into a task.
struct ArmLoader<'a> {
    path: &'a Path,
    study_id: &'a str,
    shared_keys: &'a Table,
    home: &'a Home,
    network: Network,
}

impl Design {
    /// Also checks that each arm's commit exists.
    pub fn load(path: &Path, home: &Home, network: Network) -> Result<Self> {
        let source = text::read(path, MIB)?;
        let file: StudyFile =
            text::from_toml(&source).map_err(|problem| bad_study(path, problem))?;
        if file.arm.is_empty() {
            return Err(bad_study(path, "it has no [[arm]]"));
        }

        let loader = ArmLoader {
            path,
            study_id: &file.id,
            shared_keys: &file.shared,
            home,
            network,
        };
        let mut arms = Vec::new();
        for own_keys in file.arm {
            let arm = loader.load(own_keys, &arms)?;
            arms.push(arm);
        }

        Ok(Self {
            id: file.id,
            launches: file.launches.map_or(1, |count| count.get().into()),
            limits: file.goodput,
            arms,
        })
    }
}

impl ArmLoader<'_> {
    fn load(&self, mut own_keys: Table, earlier_arms: &[Arm]) -> Result<Arm> {
        let Some(Value::String(name)) = own_keys.remove("name") else {
            return Err(bad_study(self.path, "an [[arm]] has no `name`"));
        };
        if earlier_arms.iter().any(|other| other.name == name) {
            return Err(self.bad_arm(&name, "another has that name too"));
        }

        let is_own_client = own_keys.contains_key("workload");
        let keys = self.task_keys(&name, own_keys)?;
        let task = self.load_task(&name, &keys)?;
        Ok(Arm {
            name,
            task,
            is_own_client,
        })
    }

    /// The keys of a task file that describes this arm.
    fn task_keys(&self, name: &str, own_keys: Table) -> Result<Table> {
        let mut keys = self.shared_keys.clone();
        overlay(&mut keys, own_keys);
        keys.insert("id".into(), format!("{}/{name}", self.study_id).into());

        let has_repository = keys.contains_key("repo") || keys.contains_key("profile");
        let commit = match keys.remove("commit") {
            Some(commit) => commit,
            None if has_repository => {
                return Err(self.bad_arm(name, "it has a repository and no `commit`"));
            }
            None => use_empty_repository(&mut keys, self.home)?,
        };
        keys.insert("parent_commit".into(), commit.clone());
        keys.insert("human_commit".into(), commit);
        Ok(keys)
    }

    fn load_task(&self, name: &str, keys: &Table) -> Result<Task> {
        let task = match task::from_source(&keys.to_string(), self.path, Variant::Audited) {
            Ok(task) => task,
            // A line number would be one of the generated source, and not of the user's file.
            Err(Error::BadTask { problem, .. }) => {
                return Err(self.bad_arm(name, without_line_number(&problem)));
            }
            Err(error) => return Err(error),
        };
        if task.has_script() {
            return Err(self.bad_arm(name, "a study takes commands, and no `script`"));
        }

        let mut task = evaluate::resolve(&task, self.home, self.network)?;
        // A study gives no verdict, so it checks no answers.
        task.check = None;
        Ok(task)
    }

    fn bad_arm(&self, name: &str, problem: &str) -> Error {
        let name = one_line(name, NAME_WIDTH);
        bad_study(self.path, format!("the arm `{name}`: {problem}"))
    }
}

fn bad_study(path: &Path, problem: impl Into<String>) -> Error {
    Error::BadFile {
        path: path.into(),
        kind: "study",
        problem: problem.into(),
    }
}

fn without_line_number(problem: &str) -> &str {
    match problem.split_once(": ") {
        Some((location, rest)) if location.starts_with("line ") => rest,
        _ => problem,
    }
}

/// Lays an arm's keys over the shared ones. Tables are merged key by key, and the rest is replaced.
fn overlay(shared: &mut Table, own: Table) {
    for (key, value) in own {
        match (shared.get_mut(&key), value) {
            (Some(Value::Table(shared)), Value::Table(own)) => overlay(shared, own),
            (_, value) => {
                shared.insert(key, value);
            }
        }
    }
}

/// Points `repo` at a repository whose one commit has no files, and returns that commit.
///
/// This is for an arm that runs what its image has installed, and so needs no source.
fn use_empty_repository(keys: &mut Table, home: &Home) -> Result<Value> {
    let path = home.folder(Folder::Repos)?.join("empty.git");
    keys.insert("repo".into(), path.to_string_lossy().as_ref().into());

    let mut commits = match git::commit_all(&path, &[("Nothing", Changes::new())]) {
        Err(WriteError::Git(error)) => return Err(error.into()),
        written => written.expect("only a file's path can be refused, and there are no files"),
    };
    Ok(commits.remove(0).into())
}
