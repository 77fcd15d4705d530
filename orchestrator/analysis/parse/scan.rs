//! Finds the last result in a log, by the patterns in [`super::formats`].

use std::sync::OnceLock;

use regex::{Captures, Regex, RegexSet};

use super::formats::{self, Meaning};
use super::reading::Field;
use super::{Lines, Reading};
use crate::foundation::metric::Kind;

/// What may stand before a label: nothing, or the end of a tag such as `(APIServer pid=1)`,
/// `[rank0]:`, `worker |`, a timestamp or a progress bar. A word may not, so the end of a longer
/// label never matches.
const BEFORE_LABEL: &str = r"(?:^|[\])>|:]\s*|:\d\d(?:[.,]\d+)?Z?\s+)";

const NUMBER: &str = r"([-+]?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf))";

/// Rules out a number that goes on in a form that no tool prints, such as `1,234.5`. This is the
/// only part of a pattern that may match a character outside ASCII.
const AFTER_NUMBER: &str = r"(?:$|(?u:[^0-9.,]))";

/// No line of a result is longer than this, in characters.
const LONGEST_LINE: usize = 160;

/// Where in a line a label may begin.
#[derive(Clone, Copy)]
pub enum Labels {
    StartLines,
    /// An engine that prints with no newline leaves its text before the benchmark's next line.
    MayFollowText,
}

pub fn scan(kind: Kind, lines: &Lines, labels: Labels) -> Reading {
    let matcher = Matcher::of(kind);
    let mut results = Results::default();
    let mut is_in_result = true;

    for line in lines.iter() {
        let found = match labels {
            Labels::StartLines => matcher.find(line),
            Labels::MayFollowText => matcher.find_after_text(line),
        };
        let Some((meaning, numbers)) = found else {
            continue;
        };
        match meaning {
            Meaning::WarmUp => {
                is_in_result = false;
                results.forget_last();
            }
            Meaning::Start => {
                is_in_result = true;
                results.forget_last();
            }
            Meaning::Breakdown => is_in_result = false,
            Meaning::Figures(fields) if is_in_result => results.add_line(fields, &numbers, line),
            Meaning::Figures(_) => {}
        }
    }

    Reading {
        results: results.count,
        ..results.last
    }
}

/// The results in the lines so far. Only the last is kept.
#[derive(Default)]
struct Results {
    count: usize,
    last: Reading,
    /// The fields that the last result has printed, even if only as `nan`.
    last_fields: Vec<Field>,
}

impl Results {
    fn forget_last(&mut self) {
        self.last = Reading::default();
        self.last_fields.clear();
    }

    fn add_line(&mut self, fields: &[Field], numbers: &Captures, line: &str) {
        // Not every tool marks where a result starts, but a figure that comes again always belongs
        // to a later one.
        if self.last_fields.contains(&fields[0]) {
            self.forget_last();
        }
        if self.last_fields.is_empty() {
            self.count += 1;
        }

        for (position, field) in fields.iter().enumerate() {
            // Group 0 is the whole match.
            if let Ok(value) = numbers[position + 1].parse() {
                self.last.set(*field, value, line);
            }
        }
        self.last_fields.extend(fields);
    }
}

/// The compiled formats of one kind of benchmark.
pub struct Matcher {
    /// Tells in one pass which of `patterns` match a line, but captures nothing.
    set: RegexSet,
    patterns: Vec<(Regex, Meaning)>,
}

impl Matcher {
    /// Each kind's matcher is compiled once, when it is first needed.
    pub fn of(kind: Kind) -> &'static Self {
        static MATCHERS: [OnceLock<Matcher>; 4] = [const { OnceLock::new() }; 4];
        MATCHERS[kind as usize].get_or_init(|| Self::new(kind))
    }

    fn new(kind: Kind) -> Self {
        let mut patterns = Vec::new();
        for format in formats::of(kind) {
            for (pattern, meaning) in *format {
                patterns.push((compile(pattern), *meaning));
            }
        }
        let sources = patterns.iter().map(|(regex, _)| regex.as_str());
        let set = RegexSet::new(sources).expect("each pattern compiled");
        Self { set, patterns }
    }

    /// The meaning of the first pattern that matches a line, and the numbers that it captures.
    pub fn find<'l>(&self, line: &'l str) -> Option<(Meaning, Captures<'l>)> {
        let first_match = self.set.matches(line).iter().next()?;
        let (regex, meaning) = &self.patterns[first_match];
        Some((*meaning, regex.captures(line)?))
    }

    /// Like [`Self::find`], but a label may also begin at any capital letter.
    fn find_after_text<'l>(&self, line: &'l str) -> Option<(Meaning, Captures<'l>)> {
        let mut longest = None;
        for (start, letter) in line.char_indices().rev().take(LONGEST_LINE) {
            if letter.is_ascii_uppercase() {
                longest = self.find(&line[start..]).or(longest);
            }
        }
        self.find(line).or(longest)
    }
}

/// Expands the shorthand of [`super::formats`].
fn compile(pattern: &str) -> Regex {
    let number = format!("{NUMBER}{AFTER_NUMBER}");
    let pattern = pattern.replace(' ', r"\s*").replace('#', &number);
    // `i` ignores case, and `-u` keeps to ASCII classes, which keeps the automaton small.
    Regex::new(&format!("(?i-u){BEFORE_LABEL}{pattern}")).expect("the formats are valid patterns")
}
