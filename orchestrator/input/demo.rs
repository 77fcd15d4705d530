//! Unpacks a demo: a repository with two commits, a task file and some patches.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::input::task::Task;
use crate::trees::git::{self, WriteError};
use crate::trees::patch::{self, Changes, File, MODE_FILE};
use crate::trees::python;

pub static MINNOW: Source = Source {
    name: "minnow",
    files: include_dir!("$CARGO_MANIFEST_DIR/tasks/demo"),
};
pub static ATTENTION: Source = Source {
    name: "attention",
    files: include_dir!("$CARGO_MANIFEST_DIR/tasks/attention"),
};

/// A demo as it is built into evalk.
pub struct Source {
    name: &'static str,
    /// `task.toml`, the parent's files in `tree/`, `human.diff`, and the samples in `patches/`.
    files: Dir<'static>,
}

/// An unpacked demo: the files that `evalk run` takes.
pub struct Demo {
    pub task: PathBuf,
    pub patches: PathBuf,
}

/// Writes a demo's repository and files into the home.
pub fn unpack(source: &Source, home: &Home) -> Result<Demo> {
    let folder = home.folder(Folder::Demo)?;
    let name = source.name;
    source.write_repository(&folder.join(format!("{name}.git")))?;

    let task = folder.join(format!("{name}.toml"));
    fs::write(&task, source.text("task.toml")).map_err(Error::writing(&task))?;

    let patches = folder.join(format!("{name}.jsonl"));
    fs::write(&patches, source.patches_as_json_lines()).map_err(Error::writing(&patches))?;

    Ok(Demo { task, patches })
}

impl Source {
    /// Its commits are the task's parent commit and its human commit.
    fn write_repository(&self, path: &Path) -> Result<()> {
        let mut parent = Changes::new();
        add_python_files(self.folder("tree"), &mut parent);
        let human = patch::apply(self.text("human.diff").as_bytes(), &parent)
            .expect("the demo's own patch applies");

        let commits = [
            ("Add the engine", parent),
            ("Make it faster", human.changes),
        ];
        match git::commit_all(path, &commits) {
            Ok(_) => Ok(()),
            Err(WriteError::Git(error)) => Err(error.into()),
            Err(error) => panic!("the demo's own files make a tree: {error:?}"),
        }
    }

    fn patches_as_json_lines(&self) -> String {
        let task: Task = self.text("task.toml").parse().expect("a valid task");
        let mut lines = String::new();
        for (index, file) in self.folder("patches").files().enumerate() {
            let row = json!({
                "item_id": task.id,
                "sample_index": index,
                "agent_name": "demo",
                "model_name": "scripted",
                "model_patch": file.contents_utf8(),
            });
            lines.push_str(&format!("{row}\n"));
        }
        lines
    }

    fn text(&self, name: &str) -> &str {
        let file = self.files.get_file(name).expect("every demo has this file");
        file.contents_utf8().expect("a demo's files are text")
    }

    fn folder(&self, name: &str) -> &Dir<'static> {
        self.files
            .get_dir(name)
            .expect("every demo has this folder")
    }
}

fn add_python_files(folder: &Dir, changes: &mut Changes) {
    for file in folder.files() {
        if python::is_source(file.path()) {
            // The first name in the path is `tree`.
            let path_in_repository = file.path().iter().skip(1).collect();
            let added = File {
                mode: MODE_FILE,
                contents: file.contents().into(),
            };
            changes.insert(path_in_repository, Some(added));
        }
    }
    for subfolder in folder.dirs() {
        add_python_files(subfolder, changes);
    }
}
