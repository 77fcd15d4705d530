//! The files that belong to a task and not to its repository: its scripts, and whatever `files` names.
//!
//! They are read into the task when it is loaded. So they are part of a result's key, are stored with each sitting, and
//! travel with the task to a Slurm job.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use include_dir::Dir;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{PathSet, Task};
use crate::foundation::text::{self, MIB};

/// For all of a task's files together. Larger ones belong in `[[data]]`.
const SIZE_LIMIT: usize = 16 * MIB;
const COUNT_LIMIT: usize = 1000;
/// Running a script by hand or committing it must not change the task.
const SKIPPED_FOLDERS: [&str; 2] = ["__pycache__", ".git"];

/// By path from the task file's folder.
pub type OwnFiles = BTreeMap<String, OwnFile>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnFile {
    pub contents: Contents,
    pub is_executable: bool,
}

/// Text is kept as text, so that a stored task can be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    Text(String),
    Binary(#[serde(with = "hex")] Vec<u8>),
}

impl OwnFile {
    fn new(bytes: Vec<u8>, is_executable: bool) -> Self {
        let contents = match String::from_utf8(bytes) {
            Ok(text) => Contents::Text(text),
            Err(error) => Contents::Binary(error.into_bytes()),
        };
        Self {
            contents,
            is_executable,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::Text(text) => text.as_bytes(),
            Contents::Binary(bytes) => bytes,
        }
    }

    /// The permissions that it has in a sandbox.
    pub fn mode(&self) -> u32 {
        if self.is_executable { 0o555 } else { 0o444 }
    }
}

/// The folder that a task file stands in.
#[derive(Clone, Copy)]
pub enum TaskFolder<'a> {
    OnDisk(&'a Path),
    BuiltIn(&'static Dir<'static>),
}

/// Reads every workload's script and `files` into the primary workload.
pub fn load(task: &mut Task, folder: TaskFolder) -> Result<(), String> {
    let mut files = OwnFiles::new();
    let mut size = 0;
    for pattern in task.workloads.iter().flat_map(|workload| &workload.files) {
        for path in folder.matching(pattern)? {
            if files.contains_key(&path) {
                continue;
            }
            let file = folder.read(&path)?;
            size += file.bytes().len();
            if size > SIZE_LIMIT {
                return Err(format!(
                    "`files` names more than {} MiB; give large files as [[data]]",
                    SIZE_LIMIT / MIB
                ));
            }
            files.insert(path, file);
        }
    }
    for script in task
        .workloads
        .iter_mut()
        .filter_map(|workload| workload.script.as_mut())
    {
        *script = within_folder("script", script)?;
        files.insert(
            script.clone(),
            OwnFile::new(folder.read_text(script)?.into_bytes(), false),
        );
    }
    if !files.is_empty() && task.env.contains_key("EVALK_FILES") {
        return Err("`env.EVALK_FILES` is set by evalk".into());
    }
    task.workloads[0].own_files = files;
    Ok(())
}

impl TaskFolder<'_> {
    pub fn read_text(self, path: &str) -> Result<String, String> {
        let file = self.read(path)?;
        text::decode(file.bytes().to_vec())
            .map_err(|problem| format!("cannot read {path}: {problem}"))
    }

    fn read(self, path: &str) -> Result<OwnFile, String> {
        match self {
            Self::OnDisk(folder) => {
                let path = folder.join(path);
                let bytes = text::read_raw(&path, SIZE_LIMIT).map_err(|error| error.to_string())?;
                let is_executable = path
                    .metadata()
                    .is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
                Ok(OwnFile::new(bytes, is_executable))
            }
            Self::BuiltIn(folder) => {
                let file = folder
                    .get_file(path)
                    .ok_or_else(|| format!("{path} is not built in"))?;
                Ok(OwnFile::new(file.contents().into(), false))
            }
        }
    }

    /// Never empty.
    fn matching(self, pattern: &str) -> Result<Vec<String>, String> {
        let pattern = within_folder("files", pattern)?;
        // A built-in task names each of its files in full.
        let Self::OnDisk(folder) = self else {
            return Ok(vec![pattern]);
        };
        let paths = search(folder, &pattern)
            .map_err(|problem| format!("`files` has `{pattern}`: {problem}"))?;
        if paths.is_empty() {
            return Err(format!(
                "`files` has `{pattern}`, which matches no file beside the task file"
            ));
        }
        Ok(paths)
    }
}

/// Enters only the folders that could hold a match, since a repository or a home often lies beside a task file.
fn search(folder: &Path, pattern: &str) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let wanted = PathSet::try_from(vec![pattern.to_owned()])?;
    let names: Vec<_> = pattern.split('/').collect();
    let fixed_start: PathBuf = names
        .iter()
        .take_while(|name| !name.contains(['*', '?', '[', '{', '\\']))
        .collect();
    let start = folder.join(fixed_start);
    if !start.exists() {
        return Ok(Vec::new());
    }
    let entries = WalkDir::new(start)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| {
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            let may_lead_to_match = pattern.contains("**") || path.iter().count() < names.len();
            (may_lead_to_match || wanted.contains(path))
                && !SKIPPED_FOLDERS.iter().any(|name| path.ends_with(name))
        });
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry?;
        let path = entry.path().strip_prefix(folder)?;
        if entry.file_type().is_file() && wanted.contains(path) {
            paths.push(
                path.to_str()
                    .ok_or_else(|| format!("the name {} is not UTF-8", path.display()))?
                    .to_owned(),
            );
        }
        if paths.len() > COUNT_LIMIT {
            return Err(format!("it matches more than {COUNT_LIMIT} files").into());
        }
    }
    Ok(paths)
}

/// The path in its plainest form. It must not lead out of the folder, since it is also a path under `$EVALK_FILES`.
fn within_folder(key: &str, path: &str) -> Result<String, String> {
    let plain: PathBuf = Path::new(path)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    if plain.as_os_str().is_empty()
        || !plain
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    {
        return Err(format!(
            "`{key}` has `{}`, which is not inside the task file's folder",
            text::one_line(path, 200)
        ));
    }
    Ok(plain.to_string_lossy().into_owned())
}

impl Task {
    pub(crate) fn own_files(&self) -> &OwnFiles {
        &self.primary().own_files
    }

    /// Tells one version of the task's own files from another.
    pub(crate) fn own_files_key(&self) -> Option<String> {
        let files = self.own_files();
        (!files.is_empty()).then(|| crate::foundation::digest::key(files))
    }
}
