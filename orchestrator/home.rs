//! The folder that holds all of evalk's state.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// The given folder, or else `evalk` in the user's data folder. Nothing is created until it is needed.
    pub fn new(path: Option<PathBuf>) -> Self {
        let path = path.unwrap_or_else(|| {
            let xdg = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            xdg.or_else(|| Some(std::env::home_dir()?.join(".local/share"))).unwrap_or_default().join("evalk")
        });
        Self(std::path::absolute(&path).unwrap_or(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("evalk.db")
    }

    /// Creates the subfolder if need be.
    pub fn folder(&self, folder: Folder) -> Result<PathBuf> {
        let path = self.0.join(folder.to_string());
        fs::create_dir_all(&path).map_err(Error::writing(&path))?;
        Ok(path)
    }
}

#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Folder {
    /// The runner's executable.
    Bin,
    /// Data sets: `EVALK_DATA`.
    Data,
    /// The demo's repository, task and patches.
    Demo,
    /// Copies of data sets of patches, and lists of the models that were fetched.
    Hub,
    /// Mirrors of the tasks' repositories.
    Repos,
    /// Scratch space of running evaluations.
    Work,
}
