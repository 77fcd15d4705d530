//! `evalk tasks new` drafts a task from a commit. It never replaces a file.

use std::path::{Path, PathBuf};

use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::input::draft::{self, Script};

/// Write a commented task file, and a script beside it, for a repository's optimisation commit
#[derive(clap::Args)]
#[command(after_help = "Example:
  evalk tasks new --repo ../engine --commit b55ed6ef --output task.toml")]
pub struct Args {
    /// A git URL or a path
    #[arg(long, value_name = "URL")]
    repo: String,
    /// The commit that made it faster
    #[arg(long, value_name = "SHA")]
    commit: String,
    /// The file to write, which must not exist [default: standard output, and no script]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make the script the task's workload [default: a command]
    #[arg(long, requires = "output")]
    script: bool,
}

impl Args {
    pub fn run(self, home: &Home) -> Result<()> {
        match output::named_file(self.output.as_deref()) {
            Some(path) => self.write_files(path, home),
            None => output::text(draft::task(&self.repo, &self.commit, home)?),
        }
    }

    fn write_files(&self, path: &Path, home: &Home) -> Result<()> {
        if path.is_file() {
            return Err(already_exists(path));
        }
        let script_path = path.with_extension("py");
        // What exists and is not a file is a device or a pipe, so no script can go beside it.
        let can_write_script = !path.exists() && !script_path.exists() && script_path != path;
        if self.script && !can_write_script {
            return Err(already_exists(&script_path));
        }

        let script_name = script_path.file_name().unwrap_or_default();
        let script_name = script_name.to_string_lossy();
        let script = if self.script {
            Script::Used(&script_name)
        } else if can_write_script {
            Script::Offered(&script_name)
        } else {
            Script::Unmentioned
        };
        let draft = draft::task_and_script(&self.repo, &self.commit, script, home)?;

        output::file(Some(path), home, |out| out.write_all(draft.task.as_bytes()))?;
        if can_write_script {
            output::file(Some(&script_path), home, |out| {
                out.write_all(draft.script.as_bytes())
            })?;
            output::note(format_args!(
                "wrote {} and {}",
                path.display(),
                script_path.display()
            ));
        }
        Ok(())
    }
}

fn already_exists(path: &Path) -> Error {
    Error::Usage {
        problem: format!("{} exists", path.display()),
        hint: "name another file, or remove it".into(),
    }
}
