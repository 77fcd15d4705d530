//! Unpacks the demo: a repository with two commits, a task file and eight patches.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::error::{Error, Result};
use crate::git::{self, WriteError};
use crate::home::{Folder, Home};
use crate::patch::{self, Changes, File, MODE_FILE};

static TREE: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks/demo/tree");
static PATCHES: Dir = include_dir!("$CARGO_MANIFEST_DIR/tasks/demo/patches");
const HUMAN: &str = include_str!("../tasks/demo/human.diff");
const TASK: &str = include_str!("../tasks/demo/task.toml");

/// The files that `evalk run` takes.
pub struct Demo {
    pub task: PathBuf,
    pub patches: PathBuf,
}

pub fn unpack(home: &Home) -> Result<Demo> {
    let folder = home.folder(Folder::Demo)?;
    let mut first = Changes::new();
    add_sources(&TREE, &mut first);
    let second = patch::apply(HUMAN.as_bytes(), &first).expect("the demo's own patch applies").changes;
    match git::commit_all(&folder.join("minnow.git"), &[("Add Minnow", first), ("Cache keys and values", second)]) {
        Err(WriteError::Git(error)) => return Err(error.into()),
        other => other.expect("the demo's own files make a tree"),
    };

    let row = |(index, file): (usize, &include_dir::File)| {
        let patch = file.contents_utf8();
        json!({"item_id": "demo", "sample_index": index, "agent_name": "demo", "model_name": "scripted", "model_patch": patch})
            .to_string()
            + "\n"
    };
    let demo = Demo { task: folder.join("task.toml"), patches: folder.join("patches.jsonl") };
    for (path, text) in
        [(&demo.task, TASK.into()), (&demo.patches, PATCHES.files().enumerate().map(row).collect::<String>())]
    {
        std::fs::write(path, text).map_err(Error::writing(path))?;
    }
    Ok(demo)
}

fn add_sources(folder: &Dir, files: &mut Changes) {
    for file in folder.files().filter(|file| file.path().extension().is_some_and(|extension| extension == "py")) {
        files.insert(file.path().into(), Some(File { mode: MODE_FILE, contents: file.contents().into() }));
    }
    folder.dirs().for_each(|folder| add_sources(folder, files));
}
