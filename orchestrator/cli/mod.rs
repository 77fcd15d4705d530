//! The command line: one file a command, each with its arguments and what it prints.

mod commands;
mod interrupt;
mod measure;
mod options;
mod output;
mod progress;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::commands::{
    compare, completions, demo, doctor, export, gc, import, label, logs, parse, patch, publish,
    reparse, report, run, status, study, sweep, tasks, validate,
};
use crate::foundation::error::Result;
use crate::foundation::home::Home;

/// The whole program. It is public only so that the binary can call it.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let result = run().await;
    watch::finish(&result);
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => ExitCode::from(error.exit_code()),
    }
}

async fn run() -> Result<()> {
    let arguments = Cli::arguments()?;
    let cli = Cli::parse_from(&arguments);
    let home = Home::new(cli.home);

    watch::start(watch::Options {
        verbose: cli.verbose,
        log_name: cli.command.log_name(),
        arguments: &arguments,
        home: &home,
    });
    if let Err(error) = interrupt::listen() {
        tracing::warn!("a signal will end evalk without an orderly stop: {error}");
    }
    cli.command.run(&home).await
}

/// Judges optimisation patches: is each one correct, faster than its parent, and as fast as the human's?
#[derive(Parser)]
#[command(
    version,
    max_term_width = 120,
    after_help = "Start with `evalk demo`, which needs only python3.\n\nExample:\n  evalk run --task vllm_core-0004 --samples 8"
)]
struct Cli {
    /// The folder for the database and caches [default: ~/.local/share/evalk]
    #[arg(
        long,
        global = true,
        env = "EVALK_HOME",
        value_name = "DIR",
        help_heading = "Global options"
    )]
    home: Option<PathBuf>,
    /// Show every step, and the output of builds and launches, on standard error
    #[arg(long, short, global = true, help_heading = "Global options")]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Sweep(Box<sweep::Args>),
    Validate(validate::Args),
    Status(status::Args),
    Report(report::Args),
    Compare(compare::Args),
    #[command(alias = "judge")]
    Label(label::Args),
    Export(export::Args),
    Import(import::Args),
    Publish(publish::Args),
    /// Measure a serving engine across loads, and read such studies
    #[command(
        subcommand,
        after_help = "Example:\n  evalk study run prefix-cache.toml"
    )]
    Study(study::Command),
    Logs(logs::Args),
    Parse(parse::Args),
    Reparse(reparse::Args),
    /// List, show, check and draft tasks
    #[command(subcommand, after_help = "Example:\n  evalk tasks list")]
    Tasks(tasks::Command),
    /// Work with single patches
    #[command(
        subcommand,
        after_help = "Example:\n  evalk patch check --repo ../vllm model_patch.diff"
    )]
    Patch(patch::Command),
    Doctor(doctor::Args),
    Gc(gc::Args),
    Completions(completions::Args),
    #[command(name = crate::run::slurm::JOB_COMMAND, hide = true)]
    SlurmJob(sweep::on_slurm::JobArgs),
}

impl Cli {
    /// The command line, and the sweep file if it names one.
    fn arguments() -> Result<Vec<OsString>> {
        let mut arguments: Vec<_> = std::env::args_os().collect();
        if let Ok(first_look) = Self::command().ignore_errors(true).try_get_matches()
            && let Some(("sweep", given)) = first_look.subcommand()
            && let Some(file) = given.get_one::<PathBuf>("file")
        {
            let sweep = Self::command()
                .find_subcommand("sweep")
                .cloned()
                .expect("it has just been parsed");
            let end = arguments
                .iter()
                .position(|word| word == "--")
                .unwrap_or(arguments.len());
            arguments.splice(end..end, sweep::file::arguments(file, &sweep, given)?);
        }
        Ok(arguments)
    }
}

impl Command {
    /// The command's word in the name of its log file. Only the commands that measure keep a log.
    fn log_name(&self) -> Option<&'static str> {
        match self {
            Self::Demo(_) => Some("demo"),
            Self::Run(args) if !args.dry_run => Some("run"),
            Self::Sweep(args) if !args.dry_run => Some("sweep"),
            Self::Validate(_) => Some("validate"),
            Self::Study(command) if command.measures() => Some("study"),
            Self::SlurmJob(_) => Some("slurm-job"),
            _ => None,
        }
    }

    async fn run(self, home: &Home) -> Result<()> {
        match self {
            Command::Demo(args) => args.run(home).await,
            Command::Run(args) => args.run(home).await,
            Command::Sweep(args) => args.run(home).await,
            Command::Status(args) => args.run(home).await,
            Command::Completions(args) => args.run::<Cli>(),
            Command::Gc(args) => args.run(home).await,
            Command::SlurmJob(args) => args.run(home),
            Command::Validate(args) => args.run(home).await,
            Command::Tasks(command) => command.run(home),
            Command::Report(args) => args.run(home).await,
            Command::Compare(args) => args.run(home).await,
            Command::Label(args) => args.run(home).await,
            Command::Import(args) => args.run(home).await,
            Command::Publish(args) => args.run(home).await,
            Command::Study(args) => args.run(home).await,
            Command::Reparse(args) => args.run(home).await,
            Command::Export(args) => args.run(home).await,
            Command::Logs(args) => args.run(home).await,
            Command::Parse(args) => args.run(),
            Command::Patch(command) => command.run(),
            Command::Doctor(args) => args.run(home).await,
        }
    }
}
