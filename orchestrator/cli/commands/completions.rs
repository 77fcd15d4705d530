//! `evalk completions` prints a shell's completion script.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::{Cli, output};
use crate::foundation::error::Result;

/// Print a script that completes evalk's commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  evalk completions bash > ~/.local/share/bash-completion/completions/evalk")]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        // clap_complete panics if a write fails, so it does not get standard output itself.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "evalk", &mut script);
        output::write(|out| out.write_all(&script))
    }
}
