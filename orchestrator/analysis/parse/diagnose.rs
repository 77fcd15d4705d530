//! Finds the line of a log that explains a failure.

use std::sync::LazyLock;

use regex::Regex;

use super::Lines;
use crate::foundation::outcome::{Cause, Failure};

/// The patterns that give each cause away, from the deepest cause to the vaguest symptom. The first
/// cause that shows in any line is the diagnosis.
const SIGNS: &[(Cause, &[&str])] = &[
    (
        Cause::Oom,
        &[
            r"OutOfMemoryError",
            r"(?:CUDA|HIP)(?: error:)? out of memory",
            r"\bMemoryError\b",
            r"std::bad_alloc",
        ],
    ),
    (
        Cause::DiskFull,
        &[r"No space left on device", r"Disk quota exceeded"],
    ),
    (
        Cause::GatedModel,
        &[
            r"GatedRepoError",
            r"access (?:a )?gated repo",
            r"\b40[13]\b.*https://huggingface\.co/",
        ],
    ),
    (
        Cause::SyntaxError,
        &[r"\b(?:Syntax|Indentation|Tab)Error: "],
    ),
    (
        Cause::MissingModule,
        &[
            r"\b(?:ModuleNotFound|Import)Error: ",
            r"python[0-9.]*: No module named",
            r"sh: .*: (?:command )?not found$",
        ],
    ),
    (
        Cause::BadArguments,
        &[
            r": error: (?:unrecognized arguments|argument |the following arguments)",
            r": error: ambiguous option",
            r"DEPRECATED: This script has been moved",
            r": can't open file ",
        ],
    ),
    (
        Cause::ServerCrashed,
        &[
            r"\b(?:Async|MQ)?EngineDeadError\b",
            r"EngineCore (?:failed to start|encountered a fatal error)",
            r"Engine core initialization failed",
            r"Scheduler hit an exception",
            r"Received sigquit from a child",
        ],
    ),
    (
        Cause::RequestsFailed,
        &[
            r"All requests failed",
            r"Initial test run failed",
            r"Warmup failed",
        ],
    ),
    (
        Cause::Crashed,
        &[r"Segmentation fault", r"Fatal Python error", r"core dumped"],
    ),
];

/// [`SIGNS`], with one regular expression for each cause.
static PATTERNS: LazyLock<Vec<(Cause, Regex)>> = LazyLock::new(|| {
    SIGNS
        .iter()
        .map(|(cause, signs)| (*cause, any_of(signs)))
        .collect()
});

/// The last line of a Python traceback. It captures the exception's name.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[\s\]:])((?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception))(?:: |$)").unwrap()
});

/// Lines that name a fault without being one.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // A note about something that was handled.
        r"(?:^|[\s\]])(?:WARNING|DEBUG)[\s\]:]",
        // Source code that a traceback quotes.
        r"(?:^|\s\s)(?:raise|except) ",
        // A tool printing its own arguments.
        r"^Namespace\(",
    ])
});

/// Explains the log of something that is known to have failed.
pub fn diagnose(lines: &Lines) -> Option<Failure> {
    for (cause, pattern) in PATTERNS.iter() {
        let Some(mut line) = first_line_showing(pattern, lines) else {
            continue;
        };
        // The notice that the engine died only points at the exception that killed it.
        if *cause == Cause::ServerCrashed
            && let Some(exception) = first_line_showing(&EXCEPTION, lines)
        {
            line = exception;
        }
        return Some(quote(*cause, line));
    }

    let last_exception = lines.iter().rfind(|line| shows(&EXCEPTION, line))?;
    Some(quote(Cause::Crashed, last_exception))
}

/// Explains lost work, if the log shows that the engine ran out of memory or died.
pub(super) fn engine_death(lines: &Lines) -> Option<Failure> {
    for (cause, pattern) in PATTERNS.iter() {
        let is_death = matches!(cause, Cause::ServerCrashed | Cause::Oom);
        if is_death && first_line_showing(pattern, lines).is_some() {
            return diagnose(lines);
        }
    }
    None
}

/// The end of a sentence about a log in which [`diagnose`] finds nothing.
pub fn last_words(lines: &Lines) -> String {
    match lines.iter().next_back() {
        Some(line) => format!("; its last line is `{line}`"),
        None => "; it printed nothing".into(),
    }
}

/// Word boundaries are made ASCII, since Unicode ones are slow on a log with progress bars.
fn any_of(patterns: &[&str]) -> Regex {
    let pattern = patterns.join("|").replace(r"\b", r"(?-u:\b)");
    Regex::new(&pattern).expect("the signs are valid patterns")
}

fn first_line_showing<'l>(pattern: &Regex, lines: &'l Lines) -> Option<&'l str> {
    lines.iter().find(|line| shows(pattern, line))
}

fn shows(pattern: &Regex, line: &str) -> bool {
    pattern.is_match(line) && !HARMLESS.is_match(line)
}

/// Quotes a line from the exception's name on, so that a logger's prefix does not crowd out the
/// message.
fn quote(cause: Cause, line: &str) -> Failure {
    let exception_name = EXCEPTION.captures(line).and_then(|found| found.get(1));
    match exception_name {
        Some(name) => Failure::new(cause, &line[name.start()..]),
        None => Failure::new(cause, line),
    }
}
