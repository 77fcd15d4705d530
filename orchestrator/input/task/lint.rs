//! Finds what is allowed in a task but weakens its verdicts.

use std::path::Path;

use super::{PROBE_PATH, Task, script};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Kind;

const NO_CHECK: &str = "it has no [check], so a patch with wrong answers can pass";
const NO_ENGINE_MODULE: &str =
    "it has no `engine_module`, so nothing shows that the patched code is what runs";
const NO_SERVER: &str =
    "it has a serving workload but no [server], so the client runs within the patch's reach";
const WRONG_PORT: &str =
    "the server's --port is not $EVALK_PORT, which is where evalk waits for it";

impl Task {
    /// One sentence for each weakness, to be shown as a warning.
    pub fn weaknesses(&self) -> Vec<String> {
        let mut found = script::weaknesses(self);

        // A script's answers are checked as it runs, so it needs no [check].
        if self.check.is_none() && !self.is_focused() {
            found.push(NO_CHECK.into());
        }
        if self.engine_module.is_none() {
            found.push(NO_ENGINE_MODULE.into());
        }

        for benchmark in self.benchmarks() {
            found.extend(command_weaknesses(self, benchmark.command));
        }
        if let Some(check) = &self.check
            && let Some(command) = &check.command
        {
            found.extend(command_weaknesses(self, command));
        }

        if serves_without_server(self) {
            found.push(NO_SERVER.into());
        }
        if has_wrong_port(self) {
            found.push(WRONG_PORT.into());
        }
        found
    }
}

/// Finds the Python files in a command that could change without evalk noticing.
fn command_weaknesses(task: &Task, command: &str) -> Vec<String> {
    let line = CommandLine::new(command);
    let python_files: Vec<_> = line.words().filter(|word| word.ends_with(".py")).collect();

    let mut found = Vec::new();
    for path in &python_files {
        if is_outside_task(path) {
            found.push(format!(
                "{path} is outside the repository and `files`, so editing it does not measure again"
            ));
        }
    }
    for path in &python_files {
        if is_in_tree(path) && !task.protects(Path::new(path.trim_start_matches("./"))) {
            found.push(format!(
                "{path} is not `protected`, so a patch can edit its own measurement"
            ));
        }
    }
    found
}

/// Whether a path is neither in the tree nor among the task's own files, and so is no part of a
/// result's key.
fn is_outside_task(path: &str) -> bool {
    path.starts_with(['/', '$']) && !path.contains("EVALK_FILES")
}

/// Commands run from the root of the tree, so a relative path is taken to be inside it.
fn is_in_tree(path: &str) -> bool {
    !path.starts_with(['/', '$']) && path != PROBE_PATH
}

fn serves_without_server(task: &Task) -> bool {
    task.server.is_none()
        && task
            .benchmarks()
            .any(|benchmark| benchmark.kind == Kind::Serving)
}

fn has_wrong_port(task: &Task) -> bool {
    let Some(server) = &task.server else {
        return false;
    };
    CommandLine::new(&server.command)
        .value("--port")
        .is_some_and(|port| !port.contains("EVALK_PORT"))
}
