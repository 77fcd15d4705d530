use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::cli::output;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::host::executor::ExecutorKind;
use crate::input::draft::{self, Script};
use crate::input::task::catalogue::{self, AUDIT_CAVEAT, Measurable, Reaches, WorkloadChoice};
use crate::input::task::{Focused, Task};
use crate::results::report::{describe, table};
use crate::run::evaluate::Preview;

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
        /// Which workload to show
        #[arg(long, value_enum, default_value_t)]
        workload: WorkloadChoice,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a commented task file, and a script beside it, for a repository's optimisation commit
    #[command(
        after_help = "Example:\n  evalk tasks new --repo ../engine --commit b55ed6ef --output task.toml"
    )]
    New {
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
    },
    /// Find mistakes and weaknesses in tasks, with no network
    #[command(after_help = "Example:\n  evalk tasks check task.toml")]
    Check {
        /// [default: the built-in tasks]
        #[arg(value_name = "ID|FILE")]
        tasks: Vec<PathBuf>,
        /// Which workload to check
        #[arg(long, value_enum, default_value_t)]
        workload: WorkloadChoice,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub fn run(self, home: &Home) -> Result<()> {
        match self {
            Self::List { json: true } => {
                output::json(&catalogue::all().map(as_json).collect::<Vec<_>>())
            }
            Self::List { json: false } => output::text(list()),
            Self::Show {
                task,
                workload,
                json,
            } => {
                let task = catalogue::choose(&task, workload)?;
                if json {
                    output::json(&as_json(&task))
                } else {
                    output::text(describe::task(&task, ExecutorKind::Docker))
                }
            }
            Self::New {
                repo,
                commit,
                output: Some(path),
                script,
            } if path != Path::new("-") => write_draft(&repo, &commit, &path, script, home),
            Self::New { repo, commit, .. } => output::text(draft::task(&repo, &commit, home)?),
            Self::Check {
                tasks,
                workload,
                json,
            } => check(&tasks, workload, json, home),
        }
    }
}

/// A file that is there already is never replaced.
fn write_draft(
    repo: &str,
    commit: &str,
    path: &Path,
    uses_script: bool,
    home: &Home,
) -> Result<()> {
    let script_path = path.with_extension("py");
    let script_name = script_path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let exists = |path: &Path| Error::Usage {
        problem: format!("{} exists", path.display()),
        hint: "name another file, or remove it".into(),
    };
    if path.is_file() {
        return Err(exists(path));
    }
    // A path that is there and is no file is a device or a pipe, with nothing beside it.
    let has_room = !script_path.exists() && !path.exists() && script_path != path;
    let script = match (has_room, uses_script) {
        (true, true) => Script::Used(&script_name),
        (true, false) => Script::Offered(&script_name),
        (false, true) => return Err(exists(&script_path)),
        (false, false) => Script::Unmentioned,
    };
    let draft = draft::task_and_script(repo, commit, script, home)?;
    output::file(Some(path), home, |out| out.write_all(draft.task.as_bytes()))?;
    if has_room {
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

/// The task in the shape of its file, with its profile filled in.
fn as_json(task: &Task) -> Value {
    let mut fields = json!(task);
    if task.audit.is_some() {
        fields["audit"]["caveat"] = AUDIT_CAVEAT.into();
    }
    fields["requirements"] = json!(task.pins().map_or(&[][..], |pins| pins.packages));
    if catalogue::all().any(|known| known.id == task.id) {
        fields["workloads"] = json!(catalogue::workloads(task));
    }
    if let Some(focused) = Focused::of(task) {
        fields["focused"] =
            json!({"summary": focused.summary, "gpus": focused.gpus, "proved": !focused.unproved});
    }
    fields
}

/// What a task's focused workload needs, if it has one.
fn focused_needs(task: &Task) -> String {
    let Some(focused) = Focused::of(task) else {
        return "-".into();
    };
    let needs = if focused.gpus == 0 { "cpu" } else { "gpu" };
    if focused.unproved {
        format!("{needs}, unproved")
    } else {
        needs.into()
    }
}

fn list() -> String {
    let audited = || catalogue::all().filter_map(|task| Some((task, task.audit.as_ref()?)));
    let rows = audited().map(|(task, audit)| {
        vec![
            task.id.clone(),
            task.aliases.join(" "),
            task.primary().kind.to_string(),
            task.gpus.to_string(),
            focused_needs(task),
            audit.measurable.to_string(),
            audit.published_reaches_change.to_string(),
            task.llm_model().unwrap_or_default(),
        ]
    });
    let summary = format!(
        "* Each is {AUDIT_CAVEAT}.\n  By it, {} published commands never reach the code that the human changed, and {} tasks are \
         not measurable at all.\n  `evalk tasks show ID` gives the reason, and `evalk validate --task ID` measures it.\n\
         `--workload focused` drives only the code that the human optimised, on what the `focused` column names.\n",
        audited()
            .filter(|(_, audit)| audit.published_reaches_change == Reaches::No)
            .count(),
        audited()
            .filter(|(_, audit)| audit.measurable == Measurable::No)
            .count(),
    );
    table::paragraphs([
        table::columns(
            [
                "id",
                "aliases",
                "kind",
                "gpus",
                "focused",
                "measurable*",
                "published reaches*",
                "model",
            ],
            rows,
        ),
        summary,
    ])
}

fn check(names: &[PathBuf], workload: WorkloadChoice, json: bool, home: &Home) -> Result<()> {
    let mut tasks: Vec<Task> = names
        .iter()
        .map(|name| catalogue::choose(name, workload))
        .collect::<Result<_, Error>>()?;
    for task in tasks
        .iter()
        .filter(|task| !crate::trees::git::is_remote(&task.repo))
    {
        // Finds an unknown commit, and a human's change that could not be built.
        Preview::new(task.clone(), home, 0, |_| Ok(Vec::new()))?;
    }
    if names.is_empty() {
        tasks = catalogue::choose_all(names, workload)?;
    }
    if json {
        return output::json(
            &tasks
                .iter()
                .map(|task| json!({"id": task.id, "warnings": task.weaknesses()}))
                .collect::<Vec<_>>(),
        );
    }
    let lines = tasks.iter().flat_map(|task| {
        let warnings = task
            .weaknesses()
            .into_iter()
            .map(|warning| format!("warning: {warning}"));
        ["valid".to_owned()]
            .into_iter()
            .chain(warnings)
            .map(|line| {
                crate::foundation::text::one_line(&format!("{}: {line}", task.id), 400) + "\n"
            })
    });
    output::text(lines.collect::<String>())
}
