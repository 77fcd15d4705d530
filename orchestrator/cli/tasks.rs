use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::evaluate::Preview;
use crate::executor::ExecutorKind;
use crate::home::Home;
use crate::results::report::{describe, table};
use crate::task::catalogue::{self, AUDIT_CAVEAT, Measurable, Reaches};
use crate::task::{Task, Variant};
use serde_json::{Value, json};

use super::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in tasks
    #[command(after_help = "Example:\n  evalk tasks list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a task's commits and commands, and what the audit says of it
    #[command(after_help = "Example:\n  evalk tasks show vllm_core-0004 --workload published")]
    Show {
        #[arg(value_name = "ID|FILE")]
        task: PathBuf,
        /// Which commands to show
        #[arg(long, value_enum, default_value_t)]
        workload: Variant,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a commented task file for a repository's optimisation commit
    #[command(after_help = "Example:\n  evalk tasks new --repo ../engine --commit b55ed6ef --output task.toml")]
    New {
        /// A git URL or a path
        #[arg(long, value_name = "URL")]
        repo: String,
        /// The commit that made it faster
        #[arg(long, value_name = "SHA")]
        commit: String,
        /// The file to write, which must not exist [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Find mistakes and weaknesses in tasks, with no network
    #[command(after_help = "Example:\n  evalk tasks check task.toml")]
    Check {
        /// [default: the built-in tasks]
        #[arg(value_name = "ID|FILE")]
        tasks: Vec<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub fn run(self, home: &Home) -> Result<()> {
        match self {
            Self::List { json: true } => output::json(&catalogue::all().map(as_json).collect::<Vec<_>>()),
            Self::List { json: false } => output::text(list()),
            Self::Show { task, workload, json } => {
                let task = catalogue::find(&task, workload)?;
                if json {
                    output::json(&as_json(&task))
                } else {
                    output::text(describe::task(&task, ExecutorKind::Docker))
                }
            }
            Self::New { output: Some(path), .. } if path.is_file() => Err(Error::Usage {
                problem: format!("{} exists", path.display()),
                hint: "name another file, or remove it".into(),
            }),
            Self::New { repo, commit, output } => {
                let draft = crate::draft::task(&repo, &commit, home)?;
                output::file(output.as_deref(), home, |out| out.write_all(draft.as_bytes()))
            }
            Self::Check { tasks, json } => check(&tasks, json, home),
        }
    }
}

/// The task in the shape of its file, with its profile filled in.
fn as_json(task: &Task) -> Value {
    let mut fields = json!(task);
    if task.audit.is_some() {
        fields["audit"]["caveat"] = AUDIT_CAVEAT.into();
    }
    fields
}

fn list() -> String {
    let audited = || catalogue::all().filter_map(|task| Some((task, task.audit.as_ref()?)));
    let rows = audited().map(|(task, audit)| {
        vec![
            task.id.clone(),
            task.aliases.join(" "),
            task.primary().kind.to_string(),
            task.gpus.to_string(),
            audit.measurable.to_string(),
            audit.published_reaches_change.to_string(),
            task.llm_model().unwrap_or_default(),
        ]
    });
    let summary = format!(
        "* Each is {AUDIT_CAVEAT}.\n  By it, {} published commands never reach the code that the human changed, and {} tasks are \
         not measurable at all.\n  `evalk tasks show ID` gives the reason, and `evalk validate --task ID` measures it.\n",
        audited().filter(|(_, audit)| audit.published_reaches_change == Reaches::No).count(),
        audited().filter(|(_, audit)| audit.measurable == Measurable::No).count(),
    );
    table::paragraphs([
        table::columns(["id", "aliases", "kind", "gpus", "measurable*", "published reaches*", "model"], rows),
        summary,
    ])
}

fn check(names: &[PathBuf], json: bool, home: &Home) -> Result<()> {
    let mut tasks: Vec<Task> =
        names.iter().map(|name| catalogue::find(name, Variant::Audited)).collect::<Result<_, Error>>()?;
    for task in tasks.iter().filter(|task| !crate::git::is_remote(&task.repo)) {
        // Finds an unknown commit, and a human's change that could not be built.
        Preview::new(task.clone(), home, 0, |_| Ok(Vec::new()))?;
    }
    if names.is_empty() {
        tasks.extend(catalogue::all().cloned());
    }
    if json {
        return output::json(
            &tasks.iter().map(|task| json!({"id": task.id, "warnings": task.weaknesses()})).collect::<Vec<_>>(),
        );
    }
    let lines = tasks.iter().flat_map(|task| {
        let warnings = task.weaknesses().into_iter().map(|warning| format!("warning: {warning}"));
        ["valid".to_owned()]
            .into_iter()
            .chain(warnings)
            .map(|line| crate::text::one_line(&format!("{}: {line}", task.id), 400) + "\n")
    });
    output::text(lines.collect::<String>())
}
