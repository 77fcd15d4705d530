//! Finds the diffs in a text, among mail headers, prose and Markdown.

use super::binary::BinaryPatch;
use super::header::{self, Header};
use super::hunk::{self, Hunk};
use super::{Refusal, Repair, Repairs, Rest, bare, quoted};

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

/// The file patches, grouped by commit. Only a series of mails has more than one.
pub fn into_commits<'a>(
    patch: &'a [u8],
    repairs: &mut Repairs,
) -> Result<Vec<Vec<FilePatch<'a>>>, Refusal> {
    let lines = lines(patch, repairs);
    let mut rest = &lines[..];
    let mut commits: Vec<Vec<FilePatch>> = vec![Vec::new()];
    // Whether the text being passed over directly follows a hunk, and so could be a part of it that was mangled.
    let mut after_hunk = false;
    while let Some((line, next)) = rest.split_first() {
        let files = commits.last_mut().expect("it starts with one");
        if header::starts(rest) {
            files.push(read_file(&mut rest, repairs)?);
            after_hunk = false;
        } else if line.starts_with(b"@@") {
            let Some(FilePatch {
                header,
                body: Body::Text(hunks),
            }) = files.last_mut()
            else {
                return Err(Refusal(format!(
                    "the hunk {} has no file header before it",
                    quoted(line)
                )));
            };
            let in_hunk = |problem| {
                Refusal::about(
                    header.path(),
                    format!("hunk {}: {problem}", hunks.len() + 1),
                )
            };
            let hunk = hunk::read(&mut rest, repairs).map_err(in_hunk)?;
            hunks.push(hunk);
            after_hunk = true;
        } else {
            if is_mail_start(line) {
                repairs.insert(Repair::MailHeaders);
                commits.push(Vec::new());
                after_hunk = false;
            } else if let Some(file) = files.last().filter(|_| after_hunk && hunk::is_change(line))
            {
                let problem = format!("the line {} lies outside any hunk", quoted(line));
                return Err(Refusal::about(file.header.path(), problem));
            } else if !line.trim_ascii().is_empty() && !repairs.contains(&Repair::MailHeaders) {
                repairs.insert(if line.starts_with(b"Binary files ") {
                    Repair::BinaryStub
                } else {
                    Repair::SurroundingText
                });
            }
            after_hunk &= !is_fence(line) && bare(line) != hunk::MAIL_SIGNATURE;
            rest = next;
        }
    }
    if commits.iter().all(Vec::is_empty) && lines.iter().any(|line| !line.trim_ascii().is_empty()) {
        return Err(Refusal("the text holds no unified diff".into()));
    }
    Ok(commits)
}

fn lines<'a>(mut patch: &'a [u8], repairs: &mut Repairs) -> Vec<&'a [u8]> {
    if let Some(unmarked) = patch.strip_prefix(crate::foundation::text::BYTE_ORDER_MARK) {
        repairs.insert(Repair::ByteOrderMark);
        patch = unmarked;
    }
    let mut lines: Vec<_> = patch
        .strip_suffix(b"\n")
        .unwrap_or(patch)
        .split(|byte| *byte == b'\n')
        .collect();
    if !patch.ends_with(b"\n")
        && lines
            .last()
            .is_some_and(|line| line.starts_with(b" ") || hunk::is_change(line))
    {
        repairs.insert(Repair::FinalNewline);
    }
    // A diff of a CRLF file has CR in its hunks only. One in a header was added on the way.
    let first_header = (0..lines.len()).find(|at| header::starts(&lines[*at..]));
    if first_header.is_some_and(|at| lines[at].ends_with(b"\r")) {
        repairs.insert(Repair::CrlfPatch);
        lines.iter_mut().for_each(|line| *line = bare(line));
    }
    lines
}

fn read_file<'a>(rest: &mut Rest<'_, 'a>, repairs: &mut Repairs) -> Result<FilePatch<'a>, Refusal> {
    let header = header::read(rest, repairs)?;
    let body = match rest.first().map(|line| bare(line)) {
        Some(b"GIT binary patch") => Body::Binary(
            BinaryPatch::read(rest).map_err(|problem| Refusal::about(header.path(), problem))?,
        ),
        Some(line) if line.starts_with(b"Binary files ") => {
            *rest = &rest[1..];
            Body::Stub
        }
        _ => Body::Text(Vec::new()),
    };
    Ok(FilePatch { header, body })
}

/// The line with which `git format-patch` opens each commit.
fn is_mail_start(line: &[u8]) -> bool {
    line.strip_prefix(b"From ")
        .and_then(|rest| rest.get(..40))
        .is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}

fn is_fence(line: &[u8]) -> bool {
    line.starts_with(b"```") || line.starts_with(b"~~~")
}
