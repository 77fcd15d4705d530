//! Looks for evalk's own names in the trees: whether a client takes its seed, and whether a patch
//! knows of the harness.

use std::collections::BTreeSet;
use std::path::Path;

use super::Plan;
use crate::foundation::command_line::CommandLine;
use crate::foundation::error::Result;
use crate::foundation::outcome::Caveat;
use crate::input::task::SEED_VARIABLE;
use crate::trees::git::TreeId;
use crate::trees::patch::Base;

/// In lower case. It begins evalk's variables, the modules that call a script, and a sandbox's
/// root.
const OWN_NAMES: [&str; 2] = ["evalk_", "/evalk"];

impl Plan {
    /// The task's blind spots, as far as they can be known before a launch.
    pub(crate) fn blind_spots(&self) -> Result<BTreeSet<Caveat>> {
        let mut found = self.task.blind_spots();
        if found.contains(&Caveat::Unseeded) && self.protected_code_reads_seed()? {
            found.remove(&Caveat::Unseeded);
        }
        Ok(found)
    }

    /// Whether an arm names evalk's variables or the task's files more often than the parent does.
    pub(super) fn refers_to_harness(&self, arm: &TreeId) -> Result<bool> {
        let mut names = Vec::from(OWN_NAMES.map(String::from));
        for path in self.task.own_files().keys() {
            let file_name = Path::new(path).file_name().unwrap_or_default();
            names.push(file_name.to_string_lossy().to_lowercase());
            if let Some(module) = path.strip_suffix(".py")
                && module.contains(['/', '_'])
            {
                // A module with a one-word name would be found in any patch.
                names.push(module.replace('/', ".").to_lowercase());
            }
        }

        let parent = self.repo.snapshot(&self.parent)?;
        for (path, file) in self.changes(arm)? {
            let before = parent
                .file(&path)
                .map_or(0, |file| mentions(&file.contents, &names));
            let after = file.map_or(0, |file| mentions(&file.contents, &names));
            if after > before {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The positions of the clients whose command, or a file that it names, takes something from
    /// the round's seed or number.
    pub(super) fn clients_that_vary(&self) -> Result<BTreeSet<usize>> {
        let mut names = vec!["evalk_round".to_owned()];
        if self.task.gives_seeds() {
            names.push(SEED_VARIABLE.to_lowercase());
        }

        let parent = self.repo.snapshot(&self.parent)?;
        let mut positions = BTreeSet::new();
        for (position, entry) in self.task.workloads.iter().enumerate() {
            let mut count = mentions(entry.command.as_bytes(), &names);
            for word in CommandLine::new(&entry.command).words() {
                if let Some(file) = parent.file(Path::new(word)) {
                    count += mentions(&file.contents, &names);
                }
            }
            if count > 0 || entry.prefix_probe.is_some() {
                positions.insert(position);
            }
        }
        Ok(positions)
    }

    fn protected_code_reads_seed(&self) -> Result<bool> {
        if !self.task.gives_seeds() {
            return Ok(false);
        }
        let parent = self.repo.snapshot(&self.parent)?;
        let names = [SEED_VARIABLE.to_lowercase()];
        for path in parent.paths()? {
            if self.task.protects(&path)
                && let Some(file) = parent.file(&path)
                && mentions(&file.contents, &names) > 0
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn mentions(contents: &[u8], names: &[String]) -> usize {
    let text = String::from_utf8_lossy(contents).to_lowercase();
    names.iter().map(|name| text.matches(name).count()).sum()
}
