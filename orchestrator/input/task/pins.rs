//! A task's Python environment, given as exact pins.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::Task;
use super::own_files::TaskFolder;
use crate::foundation::text::one_line;

/// The Python of the default base image.
const DEFAULT_PYTHON: &str = "3.12";

static PIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[[:alnum:]][\w.-]*==\d[\w.!+-]*$").unwrap());
static PYTHON_VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^3\.\d+(\.\d+)?$").unwrap());

#[derive(Clone, Copy, Serialize)]
pub struct Pins<'t> {
    pub python: &'t str,
    /// Each is `name==version`.
    pub packages: &'t [String],
}

impl Task {
    /// `None` if the task brings its own image, or runs on whatever the host has.
    pub(crate) fn pins(&self) -> Option<Pins<'_>> {
        let primary = self.primary();
        let python = primary.python.as_deref().unwrap_or(DEFAULT_PYTHON);
        (!primary.pins.is_empty()).then_some(Pins {
            python,
            packages: &primary.pins,
        })
    }
}

/// Reads the file that the primary workload names as its `requirements`.
pub fn load(task: &mut Task, folder: TaskFolder) -> Result<(), String> {
    let (primary, others) = task
        .workloads
        .split_first_mut()
        .expect("a valid task has a workload");
    for other in others {
        let differs = other.requirements != primary.requirements || other.python != primary.python;
        if differs && (other.requirements.is_some() || other.python.is_some()) {
            return Err("all workloads share one environment: give `requirements` and `python` on the first".into());
        }
    }
    if primary
        .python
        .as_ref()
        .is_some_and(|version| !PYTHON_VERSION.is_match(version))
    {
        return Err("`python` must be a version such as \"3.11\"".into());
    }
    primary.pins = match &primary.requirements {
        Some(path) => {
            parse(&folder.read_text(path)?).map_err(|problem| format!("{path}: {problem}"))?
        }
        None if primary.python.is_some() => return Err("`python` goes with `requirements`".into()),
        None => Vec::new(),
    };
    Ok(())
}

fn parse(requirements: &str) -> Result<Vec<String>, String> {
    let mut pins = Vec::new();
    for (index, line) in requirements
        .replace("\r\n", "\n")
        .split(['\n', '\r'])
        .enumerate()
    {
        let without_comment = line.split('#').next().unwrap_or_default();
        let pin = without_comment
            .split("==")
            .map(str::trim)
            .collect::<Vec<_>>()
            .join("==");
        if PIN.is_match(&pin) {
            pins.push(pin);
        } else if !pin.is_empty() {
            return Err(format!(
                "line {} is `{}`, not an exact pin such as `numpy==1.26.4`",
                index + 1,
                one_line(&pin, 80)
            ));
        }
    }
    if pins.is_empty() {
        return Err("it pins no package".into());
    }
    Ok(pins)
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
        assert_eq!(parse("# nothing\n").unwrap_err(), "it pins no package");
    }
}
