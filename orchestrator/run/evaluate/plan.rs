//! All that can be known about an evaluation before anything is launched.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::foundation::outcome::{Cause, Failure, Flag, Status};
use crate::input::samples::Sample;
use crate::input::task::Task;
use crate::trees::arm::{self, Patched};
use crate::trees::git::{self, Network, Repo, Snapshot, TreeId};
use crate::trees::overlap::{Footprint, Overlap};
use crate::trees::patch::{Base, Changes, MODE_SYMLINK, Repairs};
use crate::trees::python::{self, Unparsed};

pub struct Plan {
    /// With both commits as full hashes.
    pub task: Task,
    pub repo: Repo,
    pub parent: TreeId,
    /// The human's tree, with the protected paths of the parent's.
    pub human: TreeId,
    pub samples: Vec<PlannedSample>,
}

pub struct PlannedSample {
    pub sample: Sample,
    pub tree: Option<TreeId>,
    pub repairs: Repairs,
    pub flags: BTreeSet<Flag>,
    pub overlap: Option<Overlap>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Measure,
    Settled(Status, Failure),
}

impl Plan {
    /// Mirrors the task's repository and makes the references' trees.
    pub fn new(mut task: Task, home: &Home, network: Network) -> Result<Self> {
        let mut revisions = [task.parent_commit.clone(), task.human_commit.clone()];
        let repo = git::with_commits(
            &home.folder(Folder::Repos)?,
            &task.repo,
            &mut revisions,
            network,
        )?;
        let parent = repo.commit(&revisions[0])?;
        let human = repo.commit(&revisions[1])?;
        (task.parent_commit, task.human_commit) = (parent.id, human.id);
        let human = humans_arm(
            &task,
            &repo.snapshot(&parent.tree)?,
            &repo.snapshot(&human.tree)?,
        )?;
        Ok(Self {
            task,
            repo,
            parent: parent.tree,
            human,
            samples: Vec::new(),
        })
    }

    pub fn add_samples(&mut self, samples: Vec<Sample>) -> Result<()> {
        let parent = self.repo.snapshot(&self.parent)?;
        let humans = Footprint::new(&parent, &self.changes(&self.human)?);
        for sample in samples {
            let patched =
                arm::apply_patch(&parent, &sample.patch, |path| self.task.protects(path))?;
            let fate = self.fate(&patched)?;
            let flags = [
                (Flag::AliasMatch, sample.by_alias),
                (Flag::Repaired, !patched.repairs.is_empty()),
                (Flag::ProtectedEdit, !patched.dropped.is_empty()),
            ];
            let flags = flags
                .into_iter()
                .filter_map(|(flag, holds)| holds.then_some(flag))
                .collect();
            let (tree, repairs) = (patched.tree.ok(), patched.repairs);
            let changes = tree.as_ref().map(|tree| self.changes(tree)).transpose()?;
            let overlap = changes.map(|changes| Footprint::new(&parent, &changes).overlap(&humans));
            self.samples.push(PlannedSample {
                sample,
                tree,
                repairs,
                flags,
                overlap,
                fate,
            });
        }
        Ok(())
    }

    /// What turns the parent into this arm.
    pub fn changes(&self, arm: &TreeId) -> Result<Changes> {
        self.repo
            .snapshot(&self.parent)?
            .changes_to(&self.repo.snapshot(arm)?)
    }

    pub fn needs_build(&self, arm: &TreeId) -> Result<bool> {
        Ok(self
            .changes(arm)?
            .keys()
            .any(|path| self.task.is_build_input(path)))
    }

    /// The distinct trees to launch, the references among them.
    pub fn arms(&self) -> BTreeSet<&TreeId> {
        let measured = self
            .samples
            .iter()
            .filter(|planned| planned.fate == Fate::Measure);
        measured
            .filter_map(|planned| planned.tree.as_ref())
            .chain([&self.parent, &self.human])
            .collect()
    }

    fn fate(&self, patched: &Patched) -> Result<Fate> {
        let settled =
            |status, cause, error: &str| Fate::Settled(status, Failure::new(cause, error));
        Ok(match &patched.tree {
            Err(refusal) => settled(Status::PatchFailed, Cause::DoesNotApply, &refusal.0),
            Ok(tree) if *tree == self.parent => {
                let only_protected = |path: &PathBuf| {
                    format!(
                        "it changes only protected paths, such as {}",
                        path.display()
                    )
                };
                let error = patched
                    .dropped
                    .first()
                    .map_or("it changes nothing".into(), only_protected);
                settled(Status::EmptyPatch, Cause::NoChange, &error)
            }
            Ok(tree) => {
                let changes = self.changes(tree)?;
                match (
                    syntax_error(&self.repo.snapshot(&self.parent)?, &changes),
                    unbuildable(&self.task, &changes),
                ) {
                    (Some(error), _) => {
                        settled(Status::BenchmarkFailed, Cause::SyntaxError, &error)
                    }
                    (_, Some(problem)) => settled(
                        Status::InfraError,
                        Cause::NeedsRebuild,
                        &format!("it {problem}"),
                    ),
                    (None, None) => Fate::Measure,
                }
            }
        })
    }
}

/// The task with both commits as full hashes, once it is known that it can be run. A remote repository that they do
/// not need is left to be fetched when the task's turn comes.
pub fn resolve(task: &Task, home: &Home, network: Network) -> Result<Task> {
    let is_pinned = [&task.parent_commit, &task.human_commit]
        .iter()
        .all(|commit| git::is_full_hash(commit));
    if is_pinned && git::is_remote(&task.repo) {
        let (parent_commit, human_commit) = (
            task.parent_commit.to_lowercase(),
            task.human_commit.to_lowercase(),
        );
        return Ok(Task {
            parent_commit,
            human_commit,
            ..task.clone()
        });
    }
    Ok(Plan::new(task.clone(), home, network)?.task)
}

/// The first Python file that the changes break. One that the parent had broken already is not their doing.
fn syntax_error(parent: &Snapshot, changes: &Changes) -> Option<String> {
    changes
        .iter()
        .filter(|(path, _)| python::is_source(path))
        .find_map(|(path, file)| {
            let file = file.as_ref().filter(|file| file.mode != MODE_SYMLINK)?;
            let Err(Unparsed::Invalid(problem)) = python::outline(&file.contents) else {
                return None;
            };
            let was_sound = parent
                .file(path)
                .is_none_or(|old| python::outline(&old.contents).is_ok());
            was_sound.then(|| format!("SyntaxError: {}, {problem}", path.display()))
        })
}

fn humans_arm(task: &Task, parent: &Snapshot, human: &Snapshot) -> Result<TreeId> {
    let unusable = |problem| Error::UnusableTask {
        task: task.id.clone(),
        problem,
    };
    let mut changes = parent.changes_to(human)?;
    changes.retain(|path, _| !task.protects(path));
    if let Some(problem) = unbuildable(task, &changes) {
        return Err(unusable(format!("the human's commit {problem}")));
    }
    arm::apply_changes(parent, changes, |_| false)?
        .tree
        .map_err(|refusal| unusable(refusal.0))
}

fn unbuildable(task: &Task, changes: &Changes) -> Option<String> {
    let path = changes.keys().find(|path| task.cannot_build(path))?;
    let why = if task.build.is_some() {
        "the task's [build] cannot honour that"
    } else {
        "the task has no [build] to rebuild it with"
    };
    Some(format!("changes {}, and {why}", path.display()))
}
