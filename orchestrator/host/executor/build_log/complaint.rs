//! Finds the lines of a failed build's output that say why it failed.

use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::parse::{Lines, diagnose};

const QUOTED_LINES: usize = 3;

/// Docker announces each step of a Dockerfile with such a line.
static DOCKER_STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^Step \d+/\d+ : "));
/// What Docker itself prints around a step. From version 25, the line about the container that it
/// has removed comes after the step's own output, even if the step failed.
static DOCKER_REMARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(--->|Remov(ing|ed) intermediate container)"));
/// As in `a.c:3:1: error: ...` from GCC and Clang, and `a.cu(3): error: ...` from nvcc.
static COMPILER_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"[:(]\d+\)?: (fatal )?error\b"));
/// How pip, uv, apt, git and CMake begin an error, or the cause that they give for it.
static TOOL_ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((?i:error|fatal|caused by|cause):|E: |CMake Error|×|├─▶|╰─▶)"));

pub fn find(output: &[u8]) -> String {
    let all_lines = Lines::new(output);
    let lines = lines_of_last_step(&all_lines);
    if lines.is_empty() {
        return "it printed nothing".into();
    }

    // Build tools bury the compiler's complaint under their own.
    if let Some(line) = lines.iter().find(|line| COMPILER_ERROR.is_match(line)) {
        return (*line).into();
    }
    if let Some(found) = diagnose(&Lines::new(lines.join("\n").as_bytes())) {
        return found.error;
    }
    let errors: Vec<&str> = lines
        .iter()
        .copied()
        .filter(|line| TOOL_ERROR.is_match(line))
        .collect();
    if !errors.is_empty() {
        return last_few(&errors);
    }
    last_few(&lines)
}

/// The earlier steps succeeded, so any error that they printed is not the cause.
fn lines_of_last_step(output: &Lines) -> Vec<&str> {
    let mut lines = Vec::new();
    for line in output.iter() {
        if DOCKER_STEP.is_match(line) {
            lines.clear();
        } else if !DOCKER_REMARK.is_match(line) {
            lines.push(line);
        }
    }
    lines
}

fn last_few(lines: &[&str]) -> String {
    let first = lines.len().saturating_sub(QUOTED_LINES);
    lines[first..].join(" ")
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::find;

    /// The complaint of a step that printed this, under the Docker versions before and from 25.
    #[track_caller]
    fn assert_complaint(printed: &str, expected: &str) {
        for removal in [
            "Removing intermediate container 0f",
            " ---> Removed intermediate container 0f",
        ] {
            let output = format!(
                "Step 1/2 : RUN first\nImportError: harmless\n ---> 9a\n\
                 Step 2/2 : RUN second\n ---> Running in 0f\n\x1b[91m{printed}\n\x1b[0m{removal}\n"
            );
            assert_eq!(find(output.as_bytes()), expected);
        }
    }

    #[test]
    fn dockers_own_lines_and_earlier_steps_are_never_quoted() {
        assert_complaint("one\ntwo\nthree\nfour", "two three four");
        assert_complaint("", "it printed nothing");
    }

    #[test]
    fn a_compilers_error_wins_over_the_traceback_that_follows_it() {
        for error in [
            "k.c:3:10: fatal error: cuda.h: No such file",
            "k.cu(7): error: no such name",
        ] {
            assert_complaint(&format!("{error}\nRuntimeError: ninja failed"), error);
        }
    }

    #[test]
    fn a_tools_error_wins_over_the_remarks_that_follow_it() {
        let remarks = "\n[notice] a\n[notice] b\n[notice] c";
        for error in [
            "ERROR: No matching distribution found for x",
            "E: Unable to locate package x",
        ] {
            assert_complaint(&format!("Collecting x\n{error}{remarks}"), error);
        }
        assert_complaint(
            &format!("  × No solution found\n  ╰─▶ Because x was not found{remarks}"),
            "× No solution found ╰─▶ Because x was not found",
        );
    }
}
