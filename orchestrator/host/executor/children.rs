//! Runners that are child processes of evalk, for executors that have no daemon.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::Runner;
use crate::host::slot::Cores;

/// The live runners, by the id of their sandbox.
#[derive(Default)]
pub struct ChildRunners(RefCell<HashMap<String, ChildRunner>>);

struct ChildRunner {
    process: Child,
    /// Removed once the process has ended.
    _scratch: TempDir,
}

impl ChildRunners {
    /// `name` itself, or with a number after it if a live sandbox has that name.
    pub fn free_id(&self, name: &str) -> String {
        let mut id = name.to_owned();
        let mut number = 1;
        while self.0.borrow().contains_key(&id) {
            number += 1;
            id = format!("{name}-{number}");
        }
        id
    }

    /// Starts a command that is, or that becomes, the runner, and keeps it on `cores`.
    pub fn spawn(
        &self,
        id: &str,
        mut command: Command,
        scratch: TempDir,
        cores: &Cores,
    ) -> io::Result<Runner> {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // Ctrl-C must reach evalk alone, which then ends the launch in order.
            .process_group(0)
            .spawn()?;
        let input = process.stdin.take().expect("it was piped");
        let output = process.stdout.take().expect("it was piped");
        let pid = process.id();
        let child = ChildRunner {
            process,
            _scratch: scratch,
        };
        self.0.borrow_mut().insert(id.into(), child);

        // This is soon enough, since the runner starts nothing before its first request.
        cores.confine(pid)?;
        Ok(Runner::new(input, output))
    }

    /// Waits for a runner to exit, which it does once its [`Runner`] has been dropped.
    pub async fn wait_for(&self, id: &str) {
        let child = self.0.borrow_mut().remove(id);
        if let Some(mut child) = child {
            let _ = child.process.wait().await;
        }
    }

    pub async fn wait_for_all(&self) {
        let ids: Vec<String> = self.0.borrow().keys().cloned().collect();
        for id in ids {
            self.wait_for(&id).await;
        }
    }
}
