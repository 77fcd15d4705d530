//! The Dockerfile and the build context of a task's base image.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::archive::Archive;
use super::container::TREE;
use crate::host::executor::ImageId;
use crate::host::executor::install::{self, engine};
use crate::input::task::{BUILT_IN_DOCKERFILES, Image, Task};
use crate::trees::git::Snapshot;
use crate::trees::patch::MODE_FILE;

/// Where an engine's Dockerfile puts the host's certificates.
pub const CERTIFICATES: &str = "/opt/evalk/install/certificates.pem";

/// Everything that decides a base image, except the tree. Its hash is part of each result's key.
#[derive(Serialize)]
pub struct Recipe {
    dockerfile: String,
    pub args: BTreeMap<String, String>,
    adopt: &'static str,
    /// The files in the folder `install`, by name. Only an engine's Dockerfile has any.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    install: BTreeMap<&'static str, String>,
}

impl Recipe {
    pub fn new(task: &Task, from: &ImageId, any_arm_rebuilds: bool) -> io::Result<Self> {
        let image = &task.image;
        let mut args = image.args.clone();
        let mut dockerfile = match &image.dockerfile {
            Some(name) => {
                args.insert("BASE".into(), from.0.clone());
                args.insert("COMMIT".into(), task.parent_commit.clone());
                args.insert("NATIVE".into(), u8::from(any_arm_rebuilds).to_string());
                read_dockerfile(name)? + "\n"
            }
            None => default_dockerfile(image, from),
        };

        let mut install = BTreeMap::new();
        if let Some(engine) = task.engine() {
            args.extend(engine::variables(task, engine, any_arm_rebuilds));
            if let Some(pins) = task.pins() {
                args.insert("PYTHON".into(), pins.python.into());
            }
            install = install_files(task);
        }

        if image.ready_made
            && let Some(module) = &task.engine_module
        {
            dockerfile += "COPY adopt.py /opt/evalk/\n";
            dockerfile += &run_line(&format!(
                "{} /opt/evalk/adopt.py {module}",
                task.interpreter()
            ));
        }
        for command in &image.setup {
            dockerfile += &run_line(command);
        }
        Ok(Self {
            dockerfile,
            args,
            adopt: install::ADOPT_SCRIPT,
            install,
        })
    }
}

/// The file of requirements is empty for a task with no pins.
fn install_files(task: &Task) -> BTreeMap<&'static str, String> {
    let mut files = BTreeMap::new();
    for (name, script) in engine::DOCKERFILE_SCRIPTS {
        files.insert(name, script.into());
    }
    let requirements = task.pins().map(install::requirements);
    files.insert("requirements.txt", requirements.unwrap_or_default());
    files
}

fn default_dockerfile(image: &Image, from: &ImageId) -> String {
    let from = &from.0;
    if image.setup.is_empty() && !image.ready_made {
        // Each step takes time. With no command to run here, the user and the folder can be left
        // to the containers, which set their own.
        return format!("FROM {from}\nCOPY tree {TREE}\n");
    }
    format!("FROM {from}\nUSER 0\nCOPY tree {TREE}\nWORKDIR {TREE}\n")
}

/// `name` is that of a built-in Dockerfile, or a path.
fn read_dockerfile(name: &str) -> io::Result<String> {
    match BUILT_IN_DOCKERFILES
        .iter()
        .find(|(known, _)| *known == name)
    {
        Some((_, text)) => Ok(text.to_string()),
        None => fs::read_to_string(name),
    }
}

/// The JSON form of `RUN` keeps a command's line breaks and quotes as they were written.
fn run_line(command: &str) -> String {
    format!("RUN {}\n", json!(["/bin/sh", "-c", command]))
}

/// A tar file of the recipe and the tree. It takes room in `folder` until it is closed.
pub fn archive(
    recipe: &Recipe,
    tree: &Snapshot,
    certificates: Option<&Path>,
    folder: &Path,
) -> io::Result<File> {
    let mut archive = Archive::new(BufWriter::new(tempfile::tempfile_in(folder)?));
    archive.add_file("Dockerfile", MODE_FILE, recipe.dockerfile.as_bytes())?;
    archive.add_file("adopt.py", MODE_FILE, recipe.adopt.as_bytes())?;
    for (name, text) in &recipe.install {
        archive.add_file(format!("install/{name}"), MODE_FILE, text.as_bytes())?;
    }
    if let Some(path) = certificates {
        archive.add_file("install/certificates.pem", MODE_FILE, &fs::read(path)?)?;
    }
    archive.add_folder("tree")?;
    for entry in tree.files().map_err(io::Error::other)? {
        let (path, file) = entry.map_err(io::Error::other)?;
        archive.add_file(Path::new("tree").join(path), file.mode, &file.contents)?;
    }

    let mut file = archive.finish()?.into_inner()?;
    file.rewind()?;
    Ok(file)
}
