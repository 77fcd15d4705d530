//! Checks a script workload, as far as that can be done without running it.

use std::fmt;

use super::{Task, WorkloadEntry};
use crate::foundation::metric::{Kind, Metric};
use crate::trees::python::{self, Binding, Unparsed};

const MAX_ITERATIONS: u32 = 10_000;

/// The metrics that can be computed from the times of a script's iterations.
const METRICS: [Metric; 3] = [
    Metric::LatencyAvgMs,
    Metric::LatencyP50Ms,
    Metric::LatencyP99Ms,
];

const REQUIRED_FUNCTIONS: [Call; 3] = [
    Call::new("inputs", &["seed"]),
    Call::new("prepare", &[]),
    Call::new("run", &["state", "inputs"]),
];
const OPTIONAL_FUNCTIONS: [Call; 2] = [
    Call::new("same", &["expected", "actual"]),
    Call::new("verify", &["state", "inputs", "answer"]),
];

/// How evalk calls one of a script's functions. It is displayed as `run(state, inputs)`.
struct Call {
    function: &'static str,
    arguments: &'static [&'static str],
}

impl Call {
    const fn new(function: &'static str, arguments: &'static [&'static str]) -> Self {
        Self {
            function,
            arguments,
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = self.arguments.join(", ");
        write!(formatter, "{}({arguments})", self.function)
    }
}

/// Refuses an entry that mixes the keys of a script with those of a command.
pub fn validate_keys(entry: &WorkloadEntry) -> Result<(), String> {
    if !entry.is_script() {
        if entry.iterations.is_some() {
            return Err("`iterations` goes with `script`; a command has `rounds`".into());
        }
        return Ok(());
    }

    if !entry.command.is_empty() || entry.prefix_probe.is_some() || entry.matrix.is_some() {
        let problem = "a workload with a `script` takes no `command`, `prefix_probe` or `matrix`";
        return Err(problem.into());
    }
    if entry.kind != Kind::Latency || !METRICS.contains(&entry.metric()) {
        let problem = "a `script` has the kind \"latency\", and one of the `latency_*` metrics";
        return Err(problem.into());
    }
    if entry.rounds != 1 {
        return Err("a `script` has `iterations` in place of `rounds`".into());
    }
    if !(1..=MAX_ITERATIONS).contains(&entry.iterations()) {
        return Err(format!("`iterations` must be from 1 to {MAX_ITERATIONS}"));
    }
    Ok(())
}

/// Refuses a script with a syntax error, a missing function, or a function that could not take
/// the arguments that evalk gives it.
pub fn validate_sources(task: &Task) -> Result<(), String> {
    for (path, source) in sources(task) {
        validate_source(path, source)?;
    }
    Ok(())
}

fn validate_source(path: &str, source: &[u8]) -> Result<(), String> {
    let names = match python::module_names(source) {
        Ok(names) => names,
        Err(Unparsed::Invalid(problem)) => {
            return Err(format!("{path} has a syntax error on {problem}"));
        }
        Err(Unparsed::Unknown) => {
            tracing::debug!("{path} could not be parsed, so its functions are not checked");
            return Ok(());
        }
    };

    // `from module import *` could define any of the functions.
    let has_star_import = names.contains_key("*");
    for call in &REQUIRED_FUNCTIONS {
        if !names.contains_key(call.function) && !has_star_import {
            return Err(format!("{path} does not define `{call}`"));
        }
    }

    for call in REQUIRED_FUNCTIONS.iter().chain(&OPTIONAL_FUNCTIONS) {
        if let Some(Binding::Function { takes, .. }) = names.get(call.function)
            && !takes.contains(&call.arguments.len())
        {
            return Err(format!(
                "in {path}, `{}` cannot be called as `{call}`",
                call.function
            ));
        }
    }
    Ok(())
}

/// Finds what is allowed in the task's scripts but weakens its verdicts.
pub fn weaknesses(task: &Task) -> Vec<String> {
    let mut found = Vec::new();
    for (path, source) in sources(task) {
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

/// The path and source of each script. A task that was parsed without its folder has none.
fn sources(task: &Task) -> Vec<(&str, &[u8])> {
    let mut sources = Vec::new();
    for script in task.script_workloads() {
        if let Some(file) = task.own_files().get(script.path) {
            sources.push((script.path, file.bytes()));
        }
    }
    sources
}
