//! The option that names local clones to take commits from.

use std::path::PathBuf;

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::home::{Folder, Home};
use crate::foundation::text::one_line;
use crate::input::task::Task;
use crate::trees::git::{self, LocalClone, Network};

#[derive(clap::Args)]
pub struct CloneChoice {
    /// Take commits from this local clone, shallow or partial too; may be given again
    #[arg(long, value_name = "DIR")]
    repo: Vec<PathBuf>,
}

impl CloneChoice {
    /// Puts the task's commits where a run looks for them.
    pub fn supply(&self, task: &mut Task, home: &Home, network: Network) -> Result<()> {
        if self.repo.is_empty() {
            return Ok(());
        }
        let clones: Vec<_> = self
            .repo
            .iter()
            .map(|path| LocalClone::open(path))
            .collect::<Result<_>>()?;
        let folder = home.folder(Folder::Repos)?;
        if git::is_at_hand(
            &folder,
            &task.repo,
            &[&task.parent_commit, &task.human_commit],
        ) {
            return Ok(());
        }
        let mut revisions = [task.parent_commit.clone(), task.human_commit.clone()];
        let lacking = git::copy_commits(&folder, &task.repo, &mut revisions, &clones, network)?;
        [task.parent_commit, task.human_commit] = revisions;
        if !lacking.is_empty() {
            let warning = format!(
                "no --repo has {} of {}, so {} is tried",
                lacking.join(" or "),
                task.id,
                task.repo
            );
            output::note(format_args!("warning: {}", one_line(&warning, 400)));
        }
        Ok(())
    }
}
