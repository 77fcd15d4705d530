//! Reads a task's Python environment, which is given as exact pins.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::own_files::TaskFolder;
use super::{Task, WorkloadEntry};
use crate::foundation::text::one_line;

/// The Python of the default base image.
const DEFAULT_PYTHON: &str = "3.12";

/// `name==version`, with no range, wildcard, option or marker.
static PIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[[:alnum:]][\w.-]*==\d[\w.!+-]*$").unwrap());
static PYTHON_VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^3\.\d+(\.\d+)?$").unwrap());

/// The environment that evalk builds for a task with `requirements`.
#[derive(Clone, Copy, Serialize)]
pub struct Pins<'t> {
    /// A version, such as `3.12`.
    pub python: &'t str,
    /// Each is `name==version`.
    pub packages: &'t [String],
}

impl Task {
    /// `None` if the task brings its own image, or runs on whatever the host has.
    pub(crate) fn pins(&self) -> Option<Pins<'_>> {
        let primary = self.primary();
        if primary.pins.is_empty() {
            return None;
        }
        Some(Pins {
            python: primary.python.as_deref().unwrap_or(DEFAULT_PYTHON),
            packages: &primary.pins,
        })
    }
}

/// Reads the file that the primary workload names as its `requirements`.
pub fn load(task: &mut Task, folder: TaskFolder) -> Result<(), String> {
    check_one_environment(task)?;
    check_python(task.primary())?;

    let primary = &mut task.workloads[0];
    primary.pins = match &primary.requirements {
        Some(path) => {
            let requirements = folder.read_text(path)?;
            parse(&requirements).map_err(|problem| format!("{path}: {problem}"))?
        }
        None => Vec::new(),
    };
    Ok(())
}

/// Another workload may repeat the primary one's environment, as the cases of a matrix do, but it
/// may not name a different one.
fn check_one_environment(task: &Task) -> Result<(), String> {
    let primary = task.primary();
    for other in &task.workloads[1..] {
        let names_environment = other.requirements.is_some() || other.python.is_some();
        let differs = other.requirements != primary.requirements || other.python != primary.python;
        if names_environment && differs {
            let problem = "all workloads share one environment: give `requirements` and `python` \
                           on the first";
            return Err(problem.into());
        }
    }
    Ok(())
}

fn check_python(primary: &WorkloadEntry) -> Result<(), String> {
    let Some(version) = &primary.python else {
        return Ok(());
    };
    if !PYTHON_VERSION.is_match(version) {
        return Err("`python` must be a version such as \"3.11\"".into());
    }
    if primary.requirements.is_none() {
        return Err("`python` goes with `requirements`".into());
    }
    Ok(())
}

fn parse(requirements: &str) -> Result<Vec<String>, String> {
    // `str::lines` does not end a line at a lone carriage return.
    let requirements = requirements.replace("\r\n", "\n");
    let lines = requirements.split(['\n', '\r']);

    let mut pins = Vec::new();
    for (index, line) in lines.enumerate() {
        let pin = without_comment_or_padding(line);
        if pin.is_empty() {
            continue;
        }
        if !PIN.is_match(&pin) {
            return Err(format!(
                "line {} is `{}`, not an exact pin such as `numpy==1.26.4`",
                index + 1,
                one_line(&pin, 80)
            ));
        }
        if pin.to_lowercase().starts_with("pyairports==") {
            return Err(format!(
                "line {} pins pyairports, whose releases were deleted and whose name another \
                 upload has taken; remove the line",
                index + 1
            ));
        }
        pins.push(pin);
    }

    if pins.is_empty() {
        return Err("it pins no package".into());
    }
    Ok(pins)
}

/// Turns `numpy == 1.26.4  # arrays` into `numpy==1.26.4`.
fn without_comment_or_padding(line: &str) -> String {
    let without_comment = line.split('#').next().unwrap_or_default();
    let sides: Vec<_> = without_comment.split("==").map(str::trim).collect();
    sides.join("==")
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn only_exact_pins_are_taken() {
        let saved =
            "# made by hand\r\nnumpy == 1.26.4  # arrays\r\n\r\n    # via numba\rtorch==2.6.0+cpu";
        assert_eq!(parse(saved).unwrap(), ["numpy==1.26.4", "torch==2.6.0+cpu"]);
        for loose in [
            "numpy",
            "numpy>=1",
            "numpy==1.*",
            "-e .",
            "--index-url=x",
            "a==1; os_name == 'nt'",
        ] {
            assert!(
                parse(&format!("a==1\n{loose}"))
                    .unwrap_err()
                    .starts_with("line 2 is `"),
                "{loose}"
            );
        }
        let freed_name = parse("pyairports==0.0.1").unwrap_err();
        assert!(freed_name.starts_with("line 1 pins pyairports"));
        assert_eq!(parse("# nothing\n").unwrap_err(), "it pins no package");
    }
}
