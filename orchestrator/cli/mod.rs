//! The command line: one file a command, each with its arguments and what it prints.

mod demo;
mod doctor;
mod export;
mod logs;
mod measure;
pub mod output;
mod parse;
mod patch;
mod progress;
mod report;
mod results;
mod run;
mod task_choice;
mod tasks;
mod validate;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use evalk::error::Result;
use evalk::home::Home;

/// Judges optimisation patches: is each one correct, faster than its parent, and as fast as the human's?
#[derive(Parser)]
#[command(version, max_term_width = 120, after_help = "Start with `evalk demo`, which needs only python3.")]
pub struct Cli {
    /// The folder for the database and caches [default: ~/.local/share/evalk]
    #[arg(long, global = true, env = "EVALK_HOME", value_name = "DIR", help_heading = "Global options")]
    home: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Validate(validate::Args),
    Report(report::Args),
    Export(export::Args),
    Logs(logs::Args),
    Parse(parse::Args),
    /// List, show and check tasks
    #[command(subcommand)]
    Tasks(tasks::Command),
    /// Work with single patches
    #[command(subcommand)]
    Patch(patch::Command),
    Doctor(doctor::Args),
}

impl Cli {
    pub async fn run(self) -> Result<()> {
        let home = &Home::new(self.home);
        match self.command {
            Command::Demo(args) => args.run(home).await,
            Command::Run(args) => args.run(home).await,
            Command::Validate(args) => args.run(home).await,
            Command::Tasks(command) => command.run(home),
            Command::Report(args) => args.run(home).await,
            Command::Export(args) => args.run(home).await,
            Command::Logs(args) => args.run(home).await,
            Command::Parse(args) => args.run(),
            Command::Patch(command) => command.run(),
            Command::Doctor(args) => args.run(home).await,
        }
    }
}
