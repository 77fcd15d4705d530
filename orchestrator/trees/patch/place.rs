//! Finds where each hunk belongs in a file, and makes the new file.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::hunk::{Hunk, Line, Role};
use super::{Repair, Repairs, bare, quoted};

pub fn apply_hunks(old: &[u8], hunks: &[Hunk], repairs: &mut Repairs) -> Result<Vec<u8>, String> {
    let text = Text {
        lines: old.split_inclusive(|byte| *byte == b'\n').collect(),
        index: OnceCell::new(),
    };
    let mut placed = Vec::new();
    let mut shift = 0;
    for (number, hunk) in (1..).zip(hunks) {
        let at = text
            .place(hunk, &mut shift, repairs)
            .map_err(|problem| format!("hunk {number}: {problem}"))?;
        placed.push((at, number, hunk));
    }
    placed.sort_by_key(|(at, ..)| *at);

    let mut new = Vec::with_capacity(old.len());
    let mut done = 0;
    for (at, number, hunk) in placed {
        new.extend(
            text.lines
                .get(done..at)
                .ok_or(format!("hunk {number} overlaps another"))?
                .concat(),
        );
        done = at + text.rewrite(at, hunk, &mut new, repairs);
    }
    text.lines[done..]
        .iter()
        .for_each(|line| push_line(&mut new, line));
    Ok(new)
}

struct Text<'a> {
    lines: Vec<&'a [u8]>,
    /// Where each line stands. Made only if a hunk is not where it says.
    index: OnceCell<HashMap<&'a [u8], Vec<usize>>>,
}

impl Text<'_> {
    /// `shift` carries how far the last hunk was from its stated place, since its neighbours are off by as much.
    fn place(
        &self,
        hunk: &Hunk,
        shift: &mut isize,
        repairs: &mut Repairs,
    ) -> Result<usize, String> {
        let (old, new) = (hunk.old(), hunk.new_side());
        // An empty range names the line before it.
        let stated = hunk
            .start
            .map(|start| start.saturating_sub(usize::from(!old.is_empty())));
        let expected = [
            stated,
            stated.and_then(|stated| stated.checked_add_signed(*shift)),
        ];
        let fits = |side: &[Line], at: usize| {
            self.first_mismatch(side, at).is_none() && at <= self.lines.len()
        };
        let already_applied = || Err("it is reversed, or already applied".to_owned());

        let at = match expected.into_iter().flatten().find(|at| fits(&old, *at)) {
            Some(at) => at,
            None if old.is_empty() && self.lines.is_empty() => 0,
            None if old.is_empty() => {
                return Err("it has no context, and no line number within the file".into());
            }
            None => match self.search(&old)[..] {
                [at] => at,
                [] if !new.is_empty() && !self.search(&new).is_empty() => return already_applied(),
                [] => return Err(self.describe_mismatch(&old, stated.unwrap_or(0))),
                _ => {
                    return Err(
                        "it is not at its stated line, and fits in more than one other place"
                            .into(),
                    );
                }
            },
        };
        // A hunk with no context on one side can still match the file that it has been applied to.
        let is_change = |line: Option<&Line>| line.is_some_and(|line| line.role != Role::Context);
        let open_end = is_change(hunk.lines.last()) && at + old.len() < self.lines.len();
        let open_start = is_change(hunk.lines.first()) && at > 0;
        if !old.is_empty() && new.len() > old.len() {
            let earlier = at.checked_sub(new.len() - old.len());
            if (open_end && fits(&new, at))
                || (open_start && stated != Some(at) && earlier.is_some_and(|at| fits(&new, at)))
            {
                return already_applied();
            }
        }
        if open_end && hunk.maybe_cut_short {
            return Err("the patch is cut short in it".into());
        }
        if stated != Some(at) {
            repairs.insert(Repair::LineNumbers);
        }
        *shift = stated
            .and_then(|stated| at.checked_signed_diff(stated))
            .unwrap_or(0);
        Ok(at)
    }

    fn first_mismatch(&self, side: &[Line], at: usize) -> Option<usize> {
        let found = self.lines.get(at..).unwrap_or_default();
        (0..side.len()).find(|offset| {
            found
                .get(*offset)
                .is_none_or(|line| bare(line) != bare(side[*offset].text))
        })
    }

    /// The first two places at which `side` fits, found by way of its rarest line.
    fn search(&self, side: &[Line]) -> Vec<usize> {
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            self.lines
                .iter()
                .enumerate()
                .for_each(|(at, line)| index.entry(bare(line)).or_default().push(at));
            index
        });
        let occurrences = side
            .iter()
            .map(|line| index.get(bare(line.text)).map_or(&[][..], Vec::as_slice));
        let (offset, places) = occurrences
            .enumerate()
            .min_by_key(|(_, places)| places.len())
            .unwrap_or_default();
        let starts = places.iter().filter_map(|at| at.checked_sub(offset));
        starts
            .filter(|at| self.first_mismatch(side, *at).is_none())
            .take(2)
            .collect()
    }

    fn describe_mismatch(&self, old: &[Line], at: usize) -> String {
        let offset = self.first_mismatch(old, at).unwrap_or(0);
        let line = at.saturating_add(offset);
        let found = self
            .lines
            .get(line)
            .map_or("past the end of the file".into(), |line| quoted(line));
        format!(
            "its context does not match: it expects {}, and line {} is {found}",
            quoted(old[offset].text),
            line.saturating_add(1)
        )
    }

    /// Writes a placed hunk's new side. Returns how many of the file's lines that replaces.
    fn rewrite(&self, at: usize, hunk: &Hunk, new: &mut Vec<u8>, repairs: &mut Repairs) -> usize {
        let old = hunk.old();
        let pairs = || old.iter().zip(&self.lines[at..]);
        let differing = pairs()
            .find(|(line, found)| found.ends_with(b"\n") && line.text.len() + 1 != found.len());
        let files_ending = differing.map(|(_, found)| &found[bare(found).len()..]);
        repairs.extend(files_ending.map(|_| Repair::LineEndings));
        repairs.extend(
            pairs()
                .any(|(line, found)| line.newline != found.ends_with(b"\n"))
                .then_some(Repair::FinalNewline),
        );

        let mut next = at;
        for line in &hunk.lines {
            match (line.role, files_ending) {
                (Role::Context, _) => push_line(new, self.lines[next]),
                (Role::Removed, _) => {}
                (Role::Added, _) if !line.newline => push_line(new, line.text),
                (Role::Added, Some(ending)) => push_line(new, &[bare(line.text), ending].concat()),
                (Role::Added, None) => push_line(new, &[line.text, b"\n"].concat()),
            }
            next += usize::from(line.role != Role::Added);
        }
        old.len()
    }
}

/// Appends a line, first ending the one before it if that was the file's unended last.
fn push_line(text: &mut Vec<u8>, line: &[u8]) {
    if text.last().is_some_and(|byte| *byte != b'\n') {
        text.push(b'\n');
    }
    text.extend(line);
}
