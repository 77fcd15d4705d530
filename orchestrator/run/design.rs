//! A study's file: a task's keys, shared by named arms that each override some of them.

use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::analysis::parse::Limits;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::foundation::text::{self, MIB, one_line};
use crate::input::task::{self, Task, Variant};
use crate::trees::git::{self, Network, WriteError};
use crate::trees::patch::Changes;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    pub id: String,
    /// Of each arm, timed.
    pub launches: u32,
    pub limits: Limits,
    /// Never empty.
    pub arms: Vec<Arm>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    pub name: String,
    /// Its parent and its human are both the arm's commit.
    pub task: Task,
    /// It has workloads of its own. The others are all measured by the first arm's client.
    pub is_own_client: bool,
}

#[derive(Deserialize)]
struct File {
    id: String,
    launches: Option<std::num::NonZeroU16>,
    #[serde(default)]
    goodput: Limits,
    arm: Vec<Table>,
    #[serde(flatten)]
    shared: Table,
}

impl Design {
    /// Also checks that each arm's commit exists.
    pub fn load(path: &Path, home: &Home, network: Network) -> Result<Self> {
        let bad = |problem: String| Error::BadFile {
            path: path.into(),
            kind: "study",
            problem,
        };
        let file: File = text::from_toml(&text::read(path, MIB)?).map_err(bad)?;
        let mut arms = Vec::<Arm>::new();
        for mut own in file.arm {
            let Some(Value::String(name)) = own.remove("name") else {
                return Err(bad("an [[arm]] has no `name`".into()));
            };
            let of_arm =
                |problem: &str| bad(format!("the arm `{}`: {problem}", one_line(&name, 60)));
            if arms.iter().any(|other| other.name == name) {
                return Err(of_arm("another has that name too"));
            }
            let (is_own_client, mut keys) = (own.contains_key("workload"), file.shared.clone());
            overlay(&mut keys, own);
            keys.insert("id".into(), format!("{}/{name}", file.id).into());
            let commit = match (
                keys.remove("commit"),
                keys.contains_key("repo") || keys.contains_key("profile"),
            ) {
                (Some(commit), _) => commit,
                (None, true) => return Err(of_arm("it has a repository and no `commit`")),
                (None, false) => no_repository(&mut keys, home)?,
            };
            keys.extend(["parent_commit", "human_commit"].map(|key| (key.into(), commit.clone())));
            let task = match task::from_source(&keys.to_string(), path, Variant::Audited) {
                // The lines are not the file's own.
                Err(Error::BadTask { problem, .. }) => {
                    return Err(of_arm(
                        problem
                            .strip_prefix("line ")
                            .and_then(|rest| rest.split_once(": "))
                            .map_or(&problem, |(_, rest)| rest),
                    ));
                }
                Ok(task) if task.has_script() => {
                    return Err(of_arm("a study takes commands, and no `script`"));
                }
                task => Task {
                    check: None,
                    ..crate::run::evaluate::resolve(&task?, home, network)?
                },
            };
            arms.push(Arm {
                name,
                task,
                is_own_client,
            });
        }
        if arms.is_empty() {
            return Err(bad("it has no [[arm]]".into()));
        }
        Ok(Self {
            id: file.id,
            launches: file.launches.map_or(1, |count| count.get().into()),
            limits: file.goodput,
            arms,
        })
    }
}

/// Tables are merged key by key, and anything else is replaced.
fn overlay(shared: &mut Table, own: Table) {
    for (key, value) in own {
        match (shared.get_mut(&key), value) {
            (Some(Value::Table(shared)), Value::Table(own)) => overlay(shared, own),
            (_, value) => drop(shared.insert(key, value)),
        }
    }
}

/// An arm that runs what its image has installed starts from an empty tree. Returns that tree's commit.
fn no_repository(keys: &mut Table, home: &Home) -> Result<Value> {
    let path = home.folder(Folder::Repos)?.join("empty.git");
    keys.insert("repo".into(), path.to_string_lossy().as_ref().into());
    match git::commit_all(&path, &[("Nothing", Changes::new())]) {
        Err(WriteError::Git(error)) => Err(error.into()),
        made => Ok(made.expect("no files make a tree").remove(0).into()),
    }
}
