//! Unpacks a demo: a repository with two commits, a task file and some patches.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::foundation::error::{Error, Result};
use crate::foundation::home::{Folder, Home};
use crate::input::task::Task;
use crate::trees::git::{self, WriteError};
use crate::trees::patch::{self, Changes, File, MODE_FILE};

pub static MINNOW: Source = Source {
    name: "minnow",
    files: include_dir!("$CARGO_MANIFEST_DIR/tasks/demo"),
};
pub static ATTENTION: Source = Source {
    name: "attention",
    files: include_dir!("$CARGO_MANIFEST_DIR/tasks/attention"),
};

/// Has `task.toml`, the parent's `tree`, `human.diff` and `patches`.
pub struct Source {
    name: &'static str,
    files: Dir<'static>,
}

/// The files that `evalk run` takes.
pub struct Demo {
    pub task: PathBuf,
    pub patches: PathBuf,
}

pub fn unpack(Source { name, files }: &Source, home: &Home) -> Result<Demo> {
    let file = |name| {
        files
            .get_file(name)
            .and_then(include_dir::File::contents_utf8)
            .expect("a demo has it")
    };
    let subfolder = |name| files.get_dir(name).expect("a demo has it");
    let (folder, mut first) = (home.folder(Folder::Demo)?, Changes::new());
    add_sources(subfolder("tree"), &mut first);
    let second = patch::apply(file("human.diff").as_bytes(), &first)
        .expect("the demo's own patch applies")
        .changes;
    match git::commit_all(
        &folder.join(format!("{name}.git")),
        &[("Add the engine", first), ("Make it faster", second)],
    ) {
        Err(WriteError::Git(error)) => return Err(error.into()),
        other => other.expect("the demo's own files make a tree"),
    };

    let id = file("task.toml").parse::<Task>().expect("a valid task").id;
    let row = |(index, file): (usize, &include_dir::File)| {
        let patch = file.contents_utf8();
        let row = json!({"item_id": id, "sample_index": index, "agent_name": "demo", "model_name": "scripted", "model_patch": patch});
        format!("{row}\n")
    };
    let demo = Demo {
        task: folder.join(format!("{name}.toml")),
        patches: folder.join(format!("{name}.jsonl")),
    };
    let patches: String = subfolder("patches").files().enumerate().map(row).collect();
    for (path, text) in [(&demo.task, file("task.toml")), (&demo.patches, &patches)] {
        std::fs::write(path, text).map_err(Error::writing(path))?;
    }
    Ok(demo)
}

fn add_sources(folder: &Dir, files: &mut Changes) {
    for file in folder
        .files()
        .filter(|file| crate::trees::python::is_source(file.path()))
    {
        files.insert(
            file.path().iter().skip(1).collect(),
            Some(File {
                mode: MODE_FILE,
                contents: file.contents().into(),
            }),
        );
    }
    folder.dirs().for_each(|folder| add_sources(folder, files));
}
