//! The lines that say which file a diff is about, and what becomes of it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{
    MODE_EXECUTABLE, MODE_FILE, MODE_SYMLINK, Refusal, Repair, Repairs, Rest, bare, quoted,
};

const NO_FILE: &[u8] = b"/dev/null";
/// Linux's limits on a path and on one name in it.
const PATH_LIMIT: usize = 4096;
const NAME_LIMIT: usize = 255;
const DEPTH_LIMIT: usize = 128;

pub struct Header {
    pub action: Action,
    pub new_mode: Option<u32>,
    /// The start of the old blob's id, from the `index` line.
    pub old_id: Option<String>,
    /// Whether the header has a `+++` line, which hunks must follow.
    pub promises_hunks: bool,
}

pub enum Action {
    Create(PathBuf),
    Modify(PathBuf),
    Delete(PathBuf),
    Rename { from: PathBuf, to: PathBuf },
    Copy { from: PathBuf, to: PathBuf },
}

impl Header {
    pub fn path(&self) -> &Path {
        let (Action::Create(path)
        | Action::Modify(path)
        | Action::Delete(path)
        | Action::Rename { to: path, .. }
        | Action::Copy { to: path, .. }) = &self.action;
        path
    }
}

pub fn starts(rest: Rest) -> bool {
    match rest {
        [first, ..] if first.starts_with(b"diff --git ") => true,
        [old, new, hunk, ..] => {
            old.starts_with(b"--- ") && new.starts_with(b"+++ ") && hunk.starts_with(b"@@")
        }
        _ => false,
    }
}

/// The header's lines, before their paths are understood.
#[derive(Default)]
struct Written {
    git: Option<(Vec<u8>, Vec<u8>)>,
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
    from: Option<Vec<u8>>,
    to: Option<Vec<u8>>,
    copied: bool,
    created: bool,
    deleted: bool,
}

pub fn read(rest: &mut Rest, repairs: &mut Repairs) -> Result<Header, Refusal> {
    let first = bare(rest[0]);
    let refuse = |problem: &str| Refusal(format!("{}: {problem}", quoted(first)));
    let mut written = Written::default();
    let (mut new_mode, mut old_id) = (None, None);
    if let Some(paths) = first.strip_prefix(b"diff --git ") {
        written.git = split_git_paths(paths);
        *rest = &rest[1..];
    }
    while let Some(line) = rest
        .first()
        .map(|line| bare(line))
        .filter(|_| written.new.is_none())
    {
        let after = |label: &str| line.strip_prefix(label.as_bytes());
        let mode = |digits| {
            parse_mode(digits).ok_or_else(|| refuse("only files and symbolic links can be patched"))
        };
        if let Some(path) = after("--- ") {
            written.old = Some(file_name(path));
        } else if let Some(path) = after("+++ ") {
            written.new = Some(file_name(path));
        } else if let Some(path) = after("rename from ").or(after("copy from ")) {
            written.from = Some(file_name(path));
            written.copied = line.starts_with(b"copy");
        } else if let Some(path) = after("rename to ").or(after("copy to ")) {
            written.to = Some(file_name(path));
        } else if let Some(digits) = after("new file mode ").or(after("new mode ")) {
            new_mode = Some(mode(digits)?);
            written.created = line.starts_with(b"new file");
        } else if let Some(digits) = after("deleted file mode ") {
            mode(digits)?;
            written.deleted = true;
        } else if let Some(ids) = after("index ") {
            ids.split(|byte| *byte == b' ')
                .nth(1)
                .filter(|digits| !digits.is_empty())
                .map(mode)
                .transpose()?;
            old_id = ids
                .split(|byte| *byte == b'.')
                .next()
                .map(|id| String::from_utf8_lossy(id).into_owned());
        } else if after("old mode ")
            .or(after("similarity index "))
            .or(after("dissimilarity index "))
            .is_none()
        {
            break;
        }
        *rest = &rest[1..];
    }
    let promises_hunks = written.new.is_some();
    let action = written
        .action(repairs)?
        .ok_or_else(|| refuse("its paths do not name one file, and it is no rename"))?;
    Ok(Header {
        action,
        new_mode,
        old_id,
        promises_hunks,
    })
}

impl Written {
    fn action(self, repairs: &mut Repairs) -> Result<Option<Action>, Refusal> {
        if let (Some(from), Some(to)) = (&self.from, &self.to) {
            let (from, to) = (checked(from)?, checked(to)?);
            return Ok(Some(if self.copied {
                Action::Copy { from, to }
            } else {
                Action::Rename { from, to }
            }));
        }
        let (old, new) = (self.old.as_deref(), self.new.as_deref());
        let action = match () {
            () if self.created || old == Some(NO_FILE) => Action::Create,
            () if self.deleted || new == Some(NO_FILE) => Action::Delete,
            () => Action::Modify,
        };
        let git = self
            .git
            .as_ref()
            .and_then(|(old, new)| shared_path(old, new));
        let found = match (
            old.filter(|path| *path != NO_FILE),
            new.filter(|path| *path != NO_FILE),
        ) {
            (Some(old), Some(new)) => shared_path(old, new),
            (Some(only), None) | (None, Some(only)) => git.or(Some(match only {
                [b'a' | b'b', b'/', path @ ..] => (path, true),
                path => (path, false),
            })),
            (None, None) => git,
        };
        let Some((path, usual_prefixes)) = found else {
            return Ok(None);
        };
        if !usual_prefixes {
            repairs.insert(Repair::PathPrefixes);
        }
        Ok(Some(action(checked(path)?)))
    }
}

/// The path that both sides mean, and whether they had git's usual prefixes.
fn shared_path<'a>(old: &'a [u8], new: &'a [u8]) -> Option<(&'a [u8], bool)> {
    let unprefixed = |path: &'a [u8]| {
        let slash = path.iter().position(|byte| *byte == b'/')?;
        Some(&path[slash + 1..]).filter(|_| !matches!(&path[..slash], b"" | b".."))
    };
    let is_backup = |suffix: &[u8]| matches!(suffix, b"" | b".orig" | b".bak" | b".old" | b"~");
    if old.strip_prefix(new).is_some_and(is_backup) {
        return Some((new, false));
    }
    let path = unprefixed(new)?;
    (unprefixed(old)? == path).then_some((path, old.starts_with(b"a/") && new.starts_with(b"b/")))
}

/// Splits `a/x y b/x y` at the space that leaves the same path on both sides. A rename has other lines to go by.
fn split_git_paths(line: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let line = line.trim_ascii_start();
    let middle = line.len() / 2;
    let near_middle =
        (middle.saturating_sub(16)..middle + 16).filter(|at| line.get(*at) == Some(&b' '));
    near_middle
        .map(|at| (file_name(&line[..at]), file_name(&line[at + 1..])))
        .find(|(old, new)| shared_path(old, new).is_some())
}

/// A name as a header writes it: C-quoted, or plain up to the tab before a timestamp.
fn file_name(written: &[u8]) -> Vec<u8> {
    let Some(mut rest) = written.strip_prefix(b"\"") else {
        return written
            .split(|byte| *byte == b'\t')
            .next()
            .unwrap_or(written)
            .to_vec();
    };
    let mut name = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] | [b'"', ..] => return name,
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                after @ ..,
            ] => ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after),
            [b'\\', letter, after @ ..] => (
                b"abtnvfr"
                    .iter()
                    .position(|known| known == letter)
                    .map_or(*letter, |at| 7 + at as u8),
                after,
            ),
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}

fn checked(path: &[u8]) -> Result<PathBuf, Refusal> {
    let names: Vec<_> = path
        .split(|byte| *byte == b'/')
        .filter(|name| !matches!(*name, b"" | b"."))
        .collect();
    let problem = if path.starts_with(b"/") || names.contains(&&b".."[..]) {
        "the path leaves the tree"
    } else if names.iter().any(|name| name.eq_ignore_ascii_case(b".git")) {
        "the path enters .git"
    } else if names.is_empty() || path.contains(&0) {
        "no file can have this name"
    } else if path.len() >= PATH_LIMIT
        || names.len() > DEPTH_LIMIT
        || names.iter().any(|name| name.len() > NAME_LIMIT)
    {
        "the path is too long"
    } else {
        return Ok(names.into_iter().map(OsStr::from_bytes).collect());
    };
    Err(Refusal(format!("{}: {problem}", quoted(path))))
}

fn parse_mode(digits: &[u8]) -> Option<u32> {
    match u32::from_str_radix(str::from_utf8(digits).ok()?.trim(), 8).ok()? {
        MODE_SYMLINK => Some(MODE_SYMLINK),
        mode @ 0o100000..=0o100777 => Some(if mode & 0o100 == 0 {
            MODE_FILE
        } else {
            MODE_EXECUTABLE
        }),
        _ => None,
    }
}
