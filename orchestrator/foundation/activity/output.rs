//! Passes a command's output to the log while the command runs.

use super::Activity;
use crate::foundation::terminal::printable;

/// A patch may print without end, and logging that would take time from the cores being measured.
const MOST_LINES: usize = 20_000;
const MOST_LINE_BYTES: usize = 4096;

/// Logs each finished line, and makes the latest one the activity's detail.
///
/// This is for watching. The store gets its own copy of the output, byte for byte.
pub struct LiveOutput {
    activity: Activity,
    line: Vec<u8>,
    /// A progress bar has gone back to the start of the line, so its next text replaces `line`.
    is_redrawing: bool,
    lines_logged: usize,
}

impl LiveOutput {
    pub fn new(activity: &Activity) -> Self {
        Self {
            activity: activity.clone(),
            line: Vec::new(),
            is_redrawing: false,
            lines_logged: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if self.lines_logged >= MOST_LINES {
                return;
            }
            match piece {
                [text @ .., b'\n'] => {
                    self.append(text);
                    self.end_line();
                }
                [text @ .., b'\r'] => {
                    self.append(text);
                    self.is_redrawing = true;
                }
                text => self.append(text),
            }
        }
        if self.is_redrawing {
            self.activity.set_detail(&printable(&self.line));
        }
    }

    fn append(&mut self, text: &[u8]) {
        if self.is_redrawing && !text.is_empty() {
            // The bar's next drawing may be cut short by the end of this piece of output.
            self.activity.set_detail(&printable(&self.line));
            self.line.clear();
            self.is_redrawing = false;
        }
        let room = MOST_LINE_BYTES - self.line.len();
        self.line.extend(&text[..text.len().min(room)]);
    }

    fn end_line(&mut self) {
        let line = printable(&self.line);
        self.line.clear();
        self.is_redrawing = false;
        if line.trim().is_empty() {
            return;
        }

        let name = self.activity.name();
        tracing::debug!("{name} | {line}");
        self.activity.set_detail(&line);
        self.lines_logged += 1;
        if self.lines_logged == MOST_LINES {
            tracing::debug!(
                "{name}: the rest of this output is left out here; `evalk logs --all` shows it"
            );
        }
    }
}

impl Drop for LiveOutput {
    fn drop(&mut self) {
        self.end_line();
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::sync::Arc;

    use tempfile::NamedTempFile;

    use super::*;

    /// The lines that are logged for output that arrives in these pieces.
    fn logged(pieces: &[&[u8]]) -> Vec<String> {
        let activity = Activity::begin("job");
        let log = NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(Arc::new(File::create(log.path()).unwrap()))
            .finish();
        tracing::subscriber::with_default(subscriber, || {
            let mut output = LiveOutput::new(&activity);
            for piece in pieces {
                output.push(piece);
            }
        });
        let text = std::fs::read_to_string(log.path()).unwrap();
        text.lines()
            .filter_map(|line| line.split_once("job | "))
            .map(|(_, line)| line.to_owned())
            .collect()
    }

    #[test]
    fn lines_are_whole_however_the_output_is_cut() {
        assert_eq!(
            logged(&[b"on", b"e\r", b"\n\n\xc3", b"\xa9\nno end"]),
            ["one", "é", "no end"]
        );
    }

    #[test]
    fn a_progress_bar_is_logged_once_as_it_was_last_drawn() {
        assert_eq!(logged(&[b"\r 10%", b"\r 50%\r100%", b"\n"]), ["100%"]);
    }

    #[test]
    fn a_patch_cannot_control_the_terminal() {
        assert_eq!(logged(&[b"\x1b[31mred\x1b[0m\x07\x1bc\n"]), ["red  c"]);
    }

    #[test]
    fn a_flood_is_cut_off() {
        assert_eq!(logged(&[&b"x\n".repeat(MOST_LINES + 9)]).len(), MOST_LINES);
        assert_eq!(logged(&[&vec![b'x'; 99_999]])[0].len(), MOST_LINE_BYTES);
    }
}
