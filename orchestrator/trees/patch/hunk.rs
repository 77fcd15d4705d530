//! Reads one hunk, trusting its lines over its header.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Repair, Repairs, Rest, bare, header};

pub const MAIL_SIGNATURE: &[u8] = b"-- ";

static RANGES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^@@ *-([0-9]+)(?:,([0-9]+))? +\+[0-9]+(?:,([0-9]+))?").unwrap());

pub struct Hunk<'a> {
    /// The old line number in the header, if it has one.
    pub start: Option<usize>,
    pub lines: Vec<Line<'a>>,
    /// The patch ends inside this hunk, with changes still owed by its counts.
    pub maybe_cut_short: bool,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub role: Role,
    /// Without the `\n`, but with any `\r`.
    pub text: &'a [u8],
    pub newline: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Context,
    Removed,
    Added,
}

impl<'a> Hunk<'a> {
    pub fn old(&self) -> Vec<Line<'a>> {
        self.without(Role::Added)
    }

    pub fn new_side(&self) -> Vec<Line<'a>> {
        self.without(Role::Removed)
    }

    fn without(&self, role: Role) -> Vec<Line<'a>> {
        self.lines
            .iter()
            .filter(|line| line.role != role)
            .copied()
            .collect()
    }
}

/// Whether a line outside a hunk would add or remove something, and is not a bullet or a rule of Markdown or mail.
pub fn is_change(line: &[u8]) -> bool {
    match bare(line) {
        [b'-', b' ', word, ..] if *word != b' ' => false,
        [b'-', b'-', rest @ ..] => !rest.iter().all(|byte| b"- ".contains(byte)),
        line => line.starts_with(b"+") || line.starts_with(b"-"),
    }
}

pub fn read<'a>(rest: &mut Rest<'_, 'a>, repairs: &mut Repairs) -> Result<Hunk<'a>, String> {
    let ranges = RANGES.captures(rest[0]);
    let number = |group| match ranges.as_ref()?.get(group) {
        Some(digits) => str::from_utf8(digits.as_bytes())
            .ok()?
            .parse::<usize>()
            .ok(),
        None => Some(1),
    };
    let (start, counts) = (number(1), number(2).zip(number(3)));
    let after_header = &rest[1..];
    let body = &after_header[..extent(after_header, counts)];
    *rest = &after_header[body.len()..];

    let mut lines: Vec<Line> = Vec::new();
    for line in body {
        let role = match line.first() {
            Some(b'\\') => {
                lines
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.newline = false);
                continue;
            }
            Some(b'+') => Role::Added,
            Some(b'-') => Role::Removed,
            _ => Role::Context,
        };
        let text = if bare(line).is_empty() {
            repairs.insert(Repair::BlankContext);
            line
        } else {
            &line[1..]
        };
        lines.push(Line {
            role,
            text,
            newline: true,
        });
    }
    if lines.is_empty() {
        return Err("it has no lines".into());
    }
    let found = body.iter().fold((0, 0), count);
    if counts != Some(found) {
        repairs.insert(Repair::HunkCounts);
    }
    let owes_changes =
        counts.is_some_and(|(old, new)| old.saturating_sub(found.0) != new.saturating_sub(found.1));
    Ok(Hunk {
        start,
        lines,
        maybe_cut_short: owes_changes && rest.is_empty(),
    })
}

/// How many of the lines after a hunk's header belong to the hunk.
fn extent(lines: Rest, counts: Option<(usize, usize)>) -> usize {
    let fits = |at: &usize| {
        matches!(
            bare(lines[*at]).first(),
            None | Some(b' ' | b'+' | b'-' | b'\\')
        )
    };
    let mut found = (0, 0);
    let mut counted_end = None;
    let mut end = 0;
    for at in (0..lines.len()).take_while(fits) {
        found = count(found, &lines[at]);
        // Removing `-- a` and adding `++ b` looks like a file header. Only the counts can tell them apart.
        if header::starts(&lines[at..]) && counts != Some((found.0, found.1 + 1)) {
            break;
        }
        end = at + 1;
        if counts == Some(found) {
            counted_end = Some(end);
        }
    }
    match counted_end.map(|counted| (counted, &lines[counted..end])) {
        Some((counted, [next, ..])) if bare(next) == MAIL_SIGNATURE => counted,
        // Prose may be indented or have bullets, but a blank line sets it off.
        Some((counted, tail @ [next, ..]))
            if bare(next).is_empty() && !tail.iter().any(|line| is_change(line)) =>
        {
            counted
        }
        Some((counted, [])) => counted,
        _ => lines[..end]
            .iter()
            .rposition(|line| !bare(line).is_empty())
            .map_or(0, |last| last + 1),
    }
}

fn count((old, new): (usize, usize), line: &&[u8]) -> (usize, usize) {
    match line.first() {
        Some(b'\\') => (old, new),
        Some(b'+') => (old, new + 1),
        Some(b'-') => (old + 1, new),
        _ => (old + 1, new + 1),
    }
}
