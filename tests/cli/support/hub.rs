use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::Helper;

/// A local Hub, with a cache of its own for whoever uses it.
pub struct Hub {
    server: Helper,
    folder: TempDir,
}

impl Hub {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            server: Helper::python("hub.py", folder.path()),
            folder,
        }
    }

    /// Such as `models/OWNER/NAME/FILE`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn serve<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command
            .env(
                "HF_ENDPOINT",
                format!("http://127.0.0.1:{}", self.server.greeting),
            )
            .env("HF_HOME", self.path("cache"))
            .env_remove("HF_HUB_OFFLINE")
    }

    /// The requests since the last call, one a line.
    pub fn requests(&self) -> String {
        let requests = std::fs::read_to_string(self.path("requests")).unwrap_or_default();
        super::write(&self.path("requests"), "");
        requests
    }

    pub fn stop(&mut self) {
        self.server.stop();
    }
}
