//! What is allowed in a task but weakens its verdicts.

use super::{PROBE_PATH, Task};
use crate::foundation::command_line::CommandLine;
use crate::foundation::metric::Kind;

impl Task {
    pub fn weaknesses(&self) -> Vec<String> {
        let mut found = super::script::weaknesses(self);
        if self.check.is_none() && !self.is_focused() {
            found.push("it has no [check], so a patch with wrong answers can pass".to_owned());
        }
        if self.engine_module.is_none() {
            found.push(
                "it has no `engine_module`, so nothing shows that the patched code is what runs"
                    .into(),
            );
        }
        let check = self
            .check
            .iter()
            .filter_map(|check| check.command.as_deref());
        for command in self
            .workloads
            .iter()
            .map(|workload| workload.command.as_str())
            .chain(check)
        {
            let line = CommandLine::new(command);
            found.extend(line.words().filter(|word| is_outside_script(word)).map(|script| {
                format!("{script} is outside the repository and `files`, so editing it does not measure again")
            }));
            let scripts = line.words().filter(|word| {
                word.ends_with(".py") && !word.starts_with(['/', '$']) && *word != PROBE_PATH
            });
            let open =
                scripts.filter(|script| !self.protects(script.trim_start_matches("./").as_ref()));
            found.extend(open.map(|script| {
                format!("{script} is not `protected`, so a patch can edit its own measurement")
            }));
        }
        if self.server.is_none()
            && self
                .workloads
                .iter()
                .any(|workload| workload.kind == Kind::Serving)
        {
            found.push("it has a serving workload but no [server], so the client runs within the patch's reach".into());
        }
        if let Some(server) = &self.server
            && CommandLine::new(&server.command)
                .value("--port")
                .is_some_and(|port| !port.contains("EVALK_PORT"))
        {
            found.push(
                "the server's --port is not $EVALK_PORT, which is where evalk waits for it".into(),
            );
        }
        found
    }
}

fn is_outside_script(word: &str) -> bool {
    word.ends_with(".py") && word.starts_with(['/', '$']) && !word.contains("EVALK_FILES")
}
