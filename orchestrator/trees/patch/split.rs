//! Finds the diffs in a text, among mail headers, prose and Markdown.

use super::binary::BinaryPatch;
use super::header::{self, Header};
use super::hunk::{self, Hunk};
use super::line::{Unread, advance, bare, quoted};
use super::{Refusal, Repair, Repairs};
use crate::foundation::text::BYTE_ORDER_MARK;

const BINARY_STUB: &[u8] = b"Binary files ";

/// The diff of one file.
pub struct FilePatch<'a> {
    pub header: Header,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    Text(Vec<Hunk<'a>>),
    Binary(BinaryPatch),
    /// "Binary files differ", with no data.
    Stub,
}

/// The file patches, grouped by commit. Only a series of mails has more than one commit.
pub fn into_commits<'a>(
    patch: &'a [u8],
    repairs: &mut Repairs,
) -> Result<Vec<Vec<FilePatch<'a>>>, Refusal> {
    let lines = split_lines(patch, repairs);
    let mut reader = Reader {
        unread: &lines,
        files: Vec::new(),
        follows_hunk: false,
        repairs,
    };
    let commits = reader.read_commits()?;

    let has_no_diff = commits.iter().all(Vec::is_empty);
    if has_no_diff && !lines.iter().all(|line| is_blank(line)) {
        return Err(Refusal("the text holds no unified diff".into()));
    }
    Ok(commits)
}

/// Splits a patch into lines, and undoes what happened to the text as a whole on its way here.
fn split_lines<'a>(mut patch: &'a [u8], repairs: &mut Repairs) -> Vec<&'a [u8]> {
    if let Some(unmarked) = patch.strip_prefix(BYTE_ORDER_MARK) {
        repairs.insert(Repair::ByteOrderMark);
        patch = unmarked;
    }

    let text = patch.strip_suffix(b"\n").unwrap_or(patch);
    let mut lines: Vec<_> = text.split(|byte| *byte == b'\n').collect();
    if !patch.ends_with(b"\n")
        && let Some(last) = lines.last()
        && (last.starts_with(b" ") || hunk::is_change(last))
    {
        repairs.insert(Repair::FinalNewline);
    }

    // The diff of a CRLF file has CR only in its hunks, so a CR in a header was added later.
    let first_header = (0..lines.len()).find(|at| header::starts(&lines[*at..]));
    if first_header.is_some_and(|at| lines[at].ends_with(b"\r")) {
        repairs.insert(Repair::CrlfPatch);
        for line in &mut lines {
            *line = bare(line);
        }
    }
    lines
}

struct Reader<'l, 'a> {
    unread: Unread<'l, 'a>,
    /// Those of the commit that is being read.
    files: Vec<FilePatch<'a>>,
    /// Text after a hunk could be a mangled part of it, until a fence or a signature ends it.
    follows_hunk: bool,
    repairs: &'l mut Repairs,
}

impl<'a> Reader<'_, 'a> {
    fn read_commits(&mut self) -> Result<Vec<Vec<FilePatch<'a>>>, Refusal> {
        let mut commits = Vec::new();
        while let Some(&line) = self.unread.first() {
            if header::starts(self.unread) {
                self.read_file()?;
            } else if line.starts_with(b"@@") {
                self.read_hunk()?;
            } else if is_mail_start(line) {
                commits.push(std::mem::take(&mut self.files));
                self.repairs.insert(Repair::MailHeaders);
                self.follows_hunk = false;
                advance(&mut self.unread, 1);
            } else {
                self.skip_text(line)?;
            }
        }
        commits.push(std::mem::take(&mut self.files));
        Ok(commits)
    }

    /// Reads a file's header, and its body if that is binary. Text hunks are read as they come.
    fn read_file(&mut self) -> Result<(), Refusal> {
        let header = header::read(&mut self.unread, self.repairs)?;
        let body = match self.unread.first().copied().map(bare) {
            Some(b"GIT binary patch") => {
                let binary = BinaryPatch::read(&mut self.unread)
                    .map_err(|problem| Refusal::about(header.path(), problem))?;
                Body::Binary(binary)
            }
            Some(line) if line.starts_with(BINARY_STUB) => {
                advance(&mut self.unread, 1);
                Body::Stub
            }
            _ => Body::Text(Vec::new()),
        };

        self.files.push(FilePatch { header, body });
        self.follows_hunk = false;
        Ok(())
    }

    /// Adds a hunk to the last file.
    fn read_hunk(&mut self) -> Result<(), Refusal> {
        let Some(FilePatch {
            header,
            body: Body::Text(hunks),
        }) = self.files.last_mut()
        else {
            let line = quoted(self.unread[0]);
            let problem = format!("the hunk {line} has no file header before it");
            return Err(Refusal(problem));
        };

        let number = hunks.len() + 1;
        let hunk = hunk::read(&mut self.unread, self.repairs).map_err(|problem| {
            Refusal::about(header.path(), format!("hunk {number}: {problem}"))
        })?;
        hunks.push(hunk);
        self.follows_hunk = true;
        Ok(())
    }

    /// Passes over a line that is no part of a diff, unless that could lose a change.
    fn skip_text(&mut self, line: &[u8]) -> Result<(), Refusal> {
        if self.follows_hunk
            && hunk::is_change(line)
            && let Some(file) = self.files.last()
        {
            let problem = format!("the line {} lies outside any hunk", quoted(line));
            return Err(Refusal::about(file.header.path(), problem));
        }

        // A mail always has text around its diff, so that is not a second repair.
        if !is_blank(line) && !self.repairs.contains(&Repair::MailHeaders) {
            let repair = if line.starts_with(BINARY_STUB) {
                Repair::BinaryStub
            } else {
                Repair::SurroundingText
            };
            self.repairs.insert(repair);
        }

        if is_fence(line) || bare(line) == hunk::MAIL_SIGNATURE {
            self.follows_hunk = false;
        }
        advance(&mut self.unread, 1);
        Ok(())
    }
}

/// Whether this is the line with which `git format-patch` opens a commit: `From` and its hash.
fn is_mail_start(line: &[u8]) -> bool {
    let Some(sender) = line.strip_prefix(b"From ") else {
        return false;
    };
    sender.len() >= 40 && sender[..40].iter().all(u8::is_ascii_hexdigit)
}

/// Whether a line opens or closes a Markdown code block.
fn is_fence(line: &[u8]) -> bool {
    line.starts_with(b"```") || line.starts_with(b"~~~")
}

fn is_blank(line: &[u8]) -> bool {
    line.trim_ascii().is_empty()
}
