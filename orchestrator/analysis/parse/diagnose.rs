//! Finds the line of a log that explains a failure.

use std::sync::LazyLock;

use regex::Regex;

use super::Lines;
use crate::foundation::outcome::{Cause, Failure};

/// From the deepest cause to the vaguest symptom: the first entry that matches any line decides.
const SIGNS: &[(Cause, &str)] = &[
    (
        Cause::Oom,
        r"OutOfMemoryError|(?:CUDA|HIP)(?: error:)? out of memory|\bMemoryError\b|std::bad_alloc",
    ),
    (
        Cause::DiskFull,
        r"No space left on device|Disk quota exceeded",
    ),
    (
        Cause::GatedModel,
        r"GatedRepoError|access (?:a )?gated repo|\b40[13]\b.*https://huggingface\.co/",
    ),
    (Cause::SyntaxError, r"\b(?:Syntax|Indentation|Tab)Error: "),
    (
        Cause::MissingModule,
        r"\b(?:ModuleNotFound|Import)Error: |python[0-9.]*: No module named|sh: .*: (?:command )?not found$",
    ),
    (
        Cause::BadArguments,
        r": error: (?:unrecognized arguments|argument |the following arguments|ambiguous option)|DEPRECATED: This script has been moved|: can't open file ",
    ),
    (
        Cause::ServerCrashed,
        r"\b(?:Async|MQ)?EngineDeadError\b|EngineCore (?:failed to start|encountered a fatal error)|Engine core initialization failed|Scheduler hit an exception|Received sigquit from a child",
    ),
    (
        Cause::RequestsFailed,
        r"All requests failed|Initial test run failed|Warmup failed",
    ),
    (
        Cause::Crashed,
        r"Segmentation fault|Fatal Python error|core dumped",
    ),
];

static PATTERNS: LazyLock<Vec<(Cause, Regex)>> = LazyLock::new(|| {
    SIGNS
        .iter()
        .map(|(cause, sign)| {
            (
                *cause,
                Regex::new(&sign.replace(r"\b", r"(?-u:\b)")).unwrap(),
            )
        })
        .collect()
});
/// The last line of a Python traceback.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[\s\]:])((?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception))(?:: |$)").unwrap()
});
/// Lines that name a fault without being one: warnings about what was handled, and source that a traceback quotes.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[\s\]])(?:WARNING|DEBUG)[\s\]:]|(?:^|\s\s)(?:raise|except) |^Namespace\(")
        .unwrap()
});

/// Explains the log of something that is known to have failed.
pub fn diagnose(lines: &Lines) -> Option<Failure> {
    let exception = || first_match(lines, &EXCEPTION).map(|(_, line)| line);
    match PATTERNS
        .iter()
        .find_map(|(cause, pattern)| Some((*cause, first_match(lines, pattern)?.1)))
    {
        // The engine's death notice points at the exception above it.
        Some((Cause::ServerCrashed, notice)) => {
            Some(quote(Cause::ServerCrashed, exception().unwrap_or(notice)))
        }
        Some((cause, line)) => Some(quote(cause, line)),
        None => last_exception(lines).map(|line| quote(Cause::Crashed, line)),
    }
}

/// Finds that the engine ran out of memory, or died before line `before`. Either spoils a result that looks whole.
/// A death after the result is only an untidy shutdown.
pub(super) fn engine_death(lines: &Lines, before: usize) -> Option<Failure> {
    let died = PATTERNS.iter().any(|(cause, pattern)| match cause {
        Cause::Oom => first_match(lines, pattern).is_some(),
        Cause::ServerCrashed => {
            first_match(lines, pattern).is_some_and(|(index, _)| index < before)
        }
        _ => false,
    });
    died.then(|| diagnose(lines))?
}

/// The end of a sentence about a log in which [`diagnose`] finds nothing.
pub fn last_words(lines: &Lines) -> String {
    lines
        .iter()
        .next_back()
        .map_or("; it printed nothing".into(), |line| {
            format!("; its last line is `{line}`")
        })
}

fn first_match<'a>(lines: &'a Lines, pattern: &Regex) -> Option<(usize, &'a str)> {
    lines
        .iter()
        .enumerate()
        .find(|(_, line)| pattern.is_match(line) && !HARMLESS.is_match(line))
}

fn last_exception(lines: &Lines) -> Option<&str> {
    lines
        .iter()
        .rfind(|line| EXCEPTION.is_match(line) && !HARMLESS.is_match(line))
}

/// Quotes a line from the exception's name on, so that a logger's prefix does not crowd out the message.
fn quote(cause: Cause, line: &str) -> Failure {
    let name = EXCEPTION.captures(line).and_then(|found| found.get(1));
    Failure::new(cause, &line[name.map_or(0, |name| name.start())..])
}
