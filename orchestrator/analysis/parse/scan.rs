//! Finds the last result in a log, by the patterns in [`super::formats`].

use std::sync::OnceLock;

use regex::{Captures, Regex, RegexSet};

use super::formats::{self, Meaning};
use super::{Field, Lines, Reading};
use crate::foundation::metric::Kind;

/// What may stand before a label: nothing, or the end of a tag such as `(APIServer pid=1)`, `[rank0]:`, `worker |`, a
/// timestamp or a progress bar. A word may not, which is what keeps labels whole.
const BEFORE_LABEL: &str = r"(?:^|[\])>|:]\s*|:\d\d(?:[.,]\d+)?Z?\s+)";
/// The end rules out a number that goes on in a form that no tool prints, such as `1,234.5`.
const NUMBER: &str = r"([-+]?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf))(?:$|[^\d.,])";

pub struct Scanned {
    pub reading: Reading,
    /// The index in [`Lines::iter`] of the result's last line.
    pub last_line: usize,
}

pub fn scan(kind: Kind, lines: &Lines) -> Scanned {
    let matcher = Matcher::of(kind);
    let mut result = Scanned {
        reading: Reading::default(),
        last_line: usize::MAX,
    };
    let mut seen: Vec<Field> = Vec::new();
    let (mut warming_up, mut results) = (false, 0);
    for (index, line) in lines.iter().enumerate() {
        let Some((meaning, numbers)) = matcher.find(line) else {
            continue;
        };
        let fields = match meaning {
            Meaning::Figures(_) if warming_up => continue,
            Meaning::Figures(fields) => fields,
            marker => {
                warming_up = marker == Meaning::WarmUp;
                &[]
            }
        };
        // Not every tool marks its rounds, but a figure that comes again always belongs to a later one.
        if fields.first().is_none_or(|field| seen.contains(field)) {
            result.reading = Reading::default();
            seen.clear();
        }
        for (field, number) in fields.iter().zip(numbers.iter().skip(1).flatten()) {
            result
                .reading
                .set(*field, number.as_str().parse().unwrap_or(f64::NAN), line);
        }
        results += usize::from(seen.is_empty() && !fields.is_empty());
        seen.extend(fields);
        result.last_line = index;
    }
    result.reading.results = results;
    result
}

pub struct Matcher {
    any: RegexSet,
    each: Vec<(Regex, Meaning)>,
}

impl Matcher {
    pub fn of(kind: Kind) -> &'static Self {
        static MATCHERS: [OnceLock<Matcher>; 4] = [const { OnceLock::new() }; 4];
        MATCHERS[kind as usize].get_or_init(|| {
            let rules = formats::of(kind).iter().copied().flatten();
            let each: Vec<_> = rules
                .map(|(pattern, meaning)| (compile(pattern), *meaning))
                .collect();
            let any = RegexSet::new(each.iter().map(|(regex, _)| regex.as_str()))
                .expect("each pattern compiled");
            Self { any, each }
        })
    }

    pub fn find<'a>(&self, line: &'a str) -> Option<(Meaning, Captures<'a>)> {
        let (regex, meaning) = &self.each[self.any.matches(line).iter().next()?];
        Some((*meaning, regex.captures(line)?))
    }
}

fn compile(pattern: &str) -> Regex {
    let pattern = pattern.replace(' ', r"\s*").replace('#', NUMBER);
    // ASCII classes keep the automaton small; only the character after a number may be any.
    let pattern = format!("(?i-u){BEFORE_LABEL}{pattern}").replace(r"[^\d.,]", "(?u:[^0-9.,])");
    Regex::new(&pattern).expect("the formats are valid patterns")
}
