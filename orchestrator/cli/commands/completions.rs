use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::output;
use crate::foundation::error::Result;

/// Print a script that completes evalk's commands and options in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  evalk completions bash > ~/.local/share/bash-completion/completions/evalk"
)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run<Cli: CommandFactory>(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "evalk", &mut script);
        output::write(|out| out.write_all(&script))
    }
}
