use std::path::PathBuf;

use serde_json::json;

use crate::cli::output;
use crate::foundation::error::Result;
use crate::foundation::text;
use crate::trees::arm;
use crate::trees::git::Repo;
use crate::trees::patch;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Apply a patch as `run` would, and print the result as JSON. The repository is left untouched
    #[command(
        after_help = "Example:\n  evalk patch check --repo ../vllm --commit HEAD~1 model_patch.diff"
    )]
    Check {
        /// A git repository
        #[arg(long, value_name = "DIR")]
        repo: PathBuf,
        /// The commit to apply it to
        #[arg(long, value_name = "REV", default_value = "HEAD")]
        commit: String,
        /// Changes nothing: the output is always JSON
        #[arg(long)]
        json: bool,
        /// The patch; - is standard input
        file: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        let Self::Check {
            repo, commit, file, ..
        } = self;
        let patch = text::read_unicode(&file, patch::SIZE_LIMIT)?;
        let repo = Repo::open_scratch(&repo)?;
        let parent = repo.commit(&commit)?.tree;
        let patched = arm::apply_patch(&repo.snapshot(&parent)?, &patch, |_| false)?;
        let status = match &patched.tree {
            Ok(tree) if *tree == parent => "empty_patch",
            Ok(_) => "applied",
            Err(_) => "patch_failed",
        };
        let error = patched.tree.as_ref().err().map(ToString::to_string);
        output::json(
            &json!({"status": status, "tree": patched.tree.ok(), "repairs": patched.repairs, "error": error}),
        )
    }
}
