use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{Ran, fixture};

/// Two GPUs that no other test has. See `nvml.c`.
pub struct Gpus(TempDir);

impl Gpus {
    pub fn new() -> Self {
        let gpus = Self(TempDir::new().unwrap());
        Ran::from(
            Command::new("cc")
                .args(["-shared", "-fPIC", "-o"])
                .arg(gpus.path("libnvidia-ml.so.1"))
                .arg(fixture("nvml.c")),
        )
        .exits(0);
        gpus
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn serve<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command
            .env("LD_LIBRARY_PATH", self.0.path())
            .env("NVML_STAND_IN", self.0.path())
    }
}
