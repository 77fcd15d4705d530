use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A local Hub, with a cache of its own for whoever uses it.
pub struct Hub {
    folder: TempDir,
    server: Child,
    port: String,
}

impl Hub {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut server = Command::new("python3")
            .arg(super::fixture("hub.py"))
            .arg(folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { folder, server, port }
    }

    /// Such as `models/OWNER/NAME/FILE`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn serve<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command
            .env("HF_ENDPOINT", format!("http://127.0.0.1:{}", self.port))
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
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.stop();
    }
}
