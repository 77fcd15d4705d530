//! The Dockerfile and the build context of a task's base image.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::Path;

use super::archive::Archive;
use super::container::TREE;
use crate::host::executor::ImageId;
use crate::input::task::{BUILT_IN_DOCKERFILES, Image, Task};
use crate::trees::git::Snapshot;
use crate::trees::patch::MODE_FILE;

const ADOPT: &str = include_str!("../../../../docker/adopt.py");

/// All that decides a base image, but for the tree.
#[derive(serde::Serialize)]
pub struct Recipe {
    dockerfile: String,
    pub args: BTreeMap<String, String>,
    adopt: &'static str,
}

impl Recipe {
    pub fn new(task: &Task, from: &ImageId, any_arm_rebuilds: bool) -> io::Result<Self> {
        let Image {
            dockerfile,
            setup,
            args,
            ready_made,
            ..
        } = &task.image;
        let mut args = args.clone();
        let mut text = match dockerfile {
            // Each step costs a layer's worth of time, and a container names its own user and folder.
            None if setup.is_empty() && !ready_made => {
                format!("FROM {}\nCOPY tree {TREE}\n", from.0)
            }
            None => format!(
                "FROM {}\nUSER 0\nCOPY tree {TREE}\nWORKDIR {TREE}\n",
                from.0
            ),
            Some(name) => {
                let native = u8::from(any_arm_rebuilds).to_string();
                args.extend(
                    [
                        ("BASE", from.0.clone()),
                        ("COMMIT", task.parent_commit.clone()),
                        ("NATIVE", native),
                    ]
                    .map(|(k, v)| (k.into(), v)),
                );
                let built_in = BUILT_IN_DOCKERFILES.iter().find(|(known, _)| known == name);
                built_in.map_or_else(
                    || std::fs::read_to_string(name),
                    |(_, text)| Ok(text.to_string()),
                )? + "\n"
            }
        };
        // The JSON form carries a command with line breaks or quotes as it was written.
        let run =
            |command: &str| format!("RUN {}\n", serde_json::json!(["/bin/sh", "-c", command]));
        if let Some(module) = task.engine_module.as_ref().filter(|_| *ready_made) {
            text += "COPY adopt.py /opt/evalk/\n";
            text += &run(&format!(
                "{} /opt/evalk/adopt.py {module}",
                task.interpreter()
            ));
        }
        text.extend(setup.iter().map(|command| run(command)));
        Ok(Self {
            dockerfile: text,
            args,
            adopt: ADOPT,
        })
    }
}

/// A tar file of the recipe and the tree, kept in `folder` for as long as it is open.
pub fn archive(recipe: &Recipe, tree: &Snapshot, folder: &Path) -> io::Result<File> {
    let mut archive = Archive::new(
        BufWriter::new(tempfile::tempfile_in(folder)?),
        crate::foundation::clock::LONG_AGO_S,
    );
    archive.add_file("Dockerfile", MODE_FILE, recipe.dockerfile.as_bytes())?;
    archive.add_file("adopt.py", MODE_FILE, recipe.adopt.as_bytes())?;
    archive.add_folder("tree")?;
    for entry in tree.files().map_err(io::Error::other)? {
        let (path, file) = entry.map_err(io::Error::other)?;
        archive.add_file(Path::new("tree").join(path), file.mode, &file.contents)?;
    }
    let mut file = archive.finish()?.into_inner()?;
    file.rewind()?;
    Ok(file)
}
