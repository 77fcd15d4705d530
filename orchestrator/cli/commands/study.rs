use std::path::PathBuf;

use crate::cli::measure::{self, Options};
use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::foundation::text::{Pattern, one_line};
use crate::host::executor::ExecutorKind;
use crate::results::report::{Style, describe, study, table};
use crate::results::study::reference::{self, Reference};
use crate::results::study::{Goals, Studies};
use crate::run::design::Design;
use crate::run::sweep::TaskRequest;
use crate::storage::Store;
use crate::trees::git::Network;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a study's load matrix over its arms, side by side on one slot
    #[command(after_help = "Example:\n  evalk study run prefix-cache.toml", mut_args = hide_verdict_options)]
    Run {
        /// The study's file
        file: PathBuf,
        #[arg(long, value_enum, default_value_t = ExecutorKind::Docker)]
        executor: ExecutorKind,
        /// Print each arm's commands, and launch nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        options: Box<Options>,
    },
    /// Print studies, measured or imported. `evalk report --html` plots them
    #[command(after_help = "Example:\n  evalk study report prefix-cache --ttft-s 1,2 --tpot-ms 50")]
    Report {
        /// A study's id, or a glob [default: all]
        id: Option<String>,
        /// Print Markdown
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        goals: Goals,
    },
    /// Write studies as CSV, in the reference table's 16 columns
    #[command(after_help = "Example:\n  evalk study export prefix-cache --output rows.csv")]
    Export {
        /// A study's id, or a glob [default: all]
        id: Option<String>,
        /// Write the imported reference rows instead
        #[arg(long, conflicts_with = "id")]
        references: bool,
        /// The file to write [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Print JSON
        #[arg(long, conflicts_with = "output")]
        json: bool,
    },
}

impl Command {
    pub fn measures(&self) -> bool {
        matches!(self, Self::Run { dry_run: false, .. })
    }

    pub async fn run(self, home: &Home) -> Result<()> {
        match self {
            Self::Run {
                file,
                executor,
                dry_run: true,
                options,
            } => {
                let design = Design::load(&file, home, Network::Forbidden)?;
                let arms = design
                    .arms
                    .iter()
                    .map(|arm| describe::task(&arm.task, executor));
                if options.json {
                    output::json(&design)
                } else {
                    output::text(table::paragraphs(arms))
                }
            }
            Self::Run {
                file,
                executor,
                options,
                ..
            } => {
                let (order, terms) = (
                    TaskRequest::study(Design::load(&file, home, Network::Allowed)?),
                    options.terms(executor, true),
                );
                measure::check_host(std::slice::from_ref(&order.task), &terms, home).await?;
                let done = measure::run_one(&order, &terms, home)?;
                print(
                    &load(Some(order.task.id), &Goals::default(), home).await?,
                    options.json,
                    Style::Plain,
                )?;
                done.failed_arm
                    .map_or(Ok(()), |failure| Err(Error::Incomplete(failure.error)))
            }
            Self::Report {
                id,
                markdown,
                json,
                goals,
            } => print(
                &load(id, &goals, home).await?,
                json,
                if markdown {
                    Style::Markdown
                } else {
                    Style::Plain
                },
            ),
            Self::Export {
                id,
                references,
                output,
                json,
            } => {
                let found = load(id, &Goals::default(), home).await?;
                let rows = if references {
                    found.references
                } else {
                    found.studies.iter().flat_map(Reference::of).collect()
                };
                if json {
                    output::json(&rows)
                } else {
                    output::file(output.as_deref(), home, |out| reference::write(&rows, out))
                }
            }
        }
    }
}

fn hide_verdict_options(option: clap::Arg) -> clap::Arg {
    let is_about_verdicts =
        option.get_help_heading() == Some("Thresholds") || option.get_id() == "max_launches";
    option.hide(is_about_verdicts)
}

async fn load(id: Option<String>, goals: &Goals, home: &Home) -> Result<Studies> {
    let mut found = Studies::load(&Store::open_or_empty(home).await?, goals).await?;
    let Some(id) = id else { return Ok(found) };
    let pattern = Pattern::new(&id);
    found.studies.retain(|study| pattern.matches(&study.id));
    let unknown = || Error::Usage {
        problem: format!("there is no study `{}`", one_line(&id, 80)),
        hint: "`evalk study report` prints them all".into(),
    };
    if found.studies.is_empty() {
        Err(unknown())
    } else {
        Ok(found)
    }
}

fn print(studies: &Studies, json: bool, style: Style) -> Result<()> {
    if json {
        output::json(&study::json(studies))
    } else {
        output::text(study::text(studies, style))
    }
}
