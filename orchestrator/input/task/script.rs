//! What a script workload must look like, as far as can be told without running it.

use super::{Task, WorkloadEntry};
use crate::foundation::metric::{Kind, Metric};
use crate::trees::python::{self, Binding, Unparsed};

const DEFAULT_ITERATIONS: u32 = 20;
const MOST_ITERATIONS: u32 = 10_000;
const METRICS: [Metric; 3] = [
    Metric::LatencyAvgMs,
    Metric::LatencyP50Ms,
    Metric::LatencyP99Ms,
];

/// Each function with the arguments that evalk gives it.
const REQUIRED: [(&str, &[&str]); 3] = [
    ("inputs", &["seed"]),
    ("prepare", &[]),
    ("run", &["state", "inputs"]),
];
const OPTIONAL: [(&str, &[&str]); 2] = [
    ("same", &["expected", "actual"]),
    ("verify", &["state", "inputs", "answer"]),
];

impl WorkloadEntry {
    pub(crate) fn is_script(&self) -> bool {
        self.script.is_some()
    }

    /// The timed ones in a launch of a script.
    pub(crate) fn iterations(&self) -> u32 {
        self.iterations.unwrap_or(DEFAULT_ITERATIONS)
    }
}

impl Task {
    /// Whether its verdicts rest on a script. Such results are kept apart from those of the engines' own benchmarks.
    pub(crate) fn is_focused(&self) -> bool {
        self.primary().is_script()
    }

    pub(crate) fn has_script(&self) -> bool {
        self.workloads.iter().any(WorkloadEntry::is_script)
    }

    /// Each script's path and source.
    fn scripts(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let paths = self
            .workloads
            .iter()
            .filter_map(|workload| workload.script.as_deref());
        paths.filter_map(|path| Some((path, self.own_files().get(path)?.bytes())))
    }
}

pub fn validate_keys(workload: &WorkloadEntry) -> Result<(), String> {
    let problem = if !workload.is_script() {
        if workload.iterations.is_none() {
            return Ok(());
        }
        "`iterations` goes with `script`; a command has `rounds`".into()
    } else if !workload.command.is_empty()
        || workload.prefix_probe.is_some()
        || workload.matrix.is_some()
    {
        "a workload with a `script` takes no `command`, `prefix_probe` or `matrix`".into()
    } else if workload.kind != Kind::Latency || !METRICS.contains(&workload.metric()) {
        "a `script` has the kind \"latency\", and one of the `latency_*` metrics".into()
    } else if workload.rounds != 1 {
        "a `script` has `iterations` in place of `rounds`".into()
    } else if !(1..=MOST_ITERATIONS).contains(&workload.iterations()) {
        format!("`iterations` must be from 1 to {MOST_ITERATIONS}")
    } else {
        return Ok(());
    };
    Err(problem)
}

/// Finds a syntax error, a missing function, and one that could not take its arguments.
pub fn validate_sources(task: &Task) -> Result<(), String> {
    for (path, source) in task.scripts() {
        let names = match python::module_names(source) {
            Ok(names) => names,
            Err(Unparsed::Invalid(problem)) => {
                return Err(format!("{path} has a syntax error on {problem}"));
            }
            Err(Unparsed::Unknown) => continue,
        };
        for (name, arguments) in REQUIRED {
            if !names.contains_key(name) && !names.contains_key("*") {
                return Err(format!(
                    "{path} does not define `{name}({})`",
                    arguments.join(", ")
                ));
            }
        }
        for (name, arguments) in REQUIRED.into_iter().chain(OPTIONAL) {
            if let Some(Binding::Function { takes, .. }) = names.get(name)
                && !takes.contains(&arguments.len())
            {
                return Err(format!(
                    "in {path}, `{name}` cannot be called as `{name}({})`",
                    arguments.join(", ")
                ));
            }
        }
    }
    Ok(())
}

pub fn weaknesses(task: &Task) -> Vec<String> {
    let mut found = Vec::new();
    for (path, source) in task.scripts() {
        let Ok(names) = python::module_names(source) else {
            continue;
        };
        if let Some(Binding::Function {
            uses_first_parameter: false,
            ..
        }) = names.get("inputs")
        {
            found.push(format!(
                "`inputs` in {path} ignores its seed, so a patch could keep its answers"
            ));
        }
        if names.contains_key("same") && names.contains_key("verify") {
            found.push(format!(
                "{path} has both `verify` and `same`, and only `verify` is used"
            ));
        }
    }
    found
}
