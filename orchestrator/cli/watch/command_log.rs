//! One command's log, which waits in memory until it is opened and then goes to a file.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::log_file::{LogFile, without_middle};
use super::log_folder::Limits;

/// After the first error from one of its methods, it takes no more entries and reports no more
/// errors.
pub struct CommandLog {
    folder: PathBuf,
    command: &'static str,
    limits: Limits,
    state: Mutex<State>,
}

enum State {
    Held(String),
    Open(LogFile),
    Closed(PathBuf),
    /// It could not be written, or it was closed without having been opened.
    Dropped,
}

impl CommandLog {
    pub fn new(folder: PathBuf, command: &'static str, limits: Limits) -> Self {
        Self {
            folder,
            command,
            limits,
            state: Mutex::new(State::Held(String::new())),
        }
    }

    /// Adds an entry, which is usually one line, and ends it with a newline.
    pub fn append(&self, entry: &str) -> io::Result<()> {
        let length = entry.floor_char_boundary(self.limits.start_bytes / 2);
        let line = format!("{}\n", &entry[..length]);

        let mut state = self.lock();
        match &mut *state {
            State::Held(text) => {
                text.push_str(&line);
                if text.len() > self.limits.step_bytes {
                    *text = without_middle(text, self.limits.start_bytes);
                }
            }
            State::Open(file) => {
                if let Err(error) = file.append(&line) {
                    *state = State::Dropped;
                    return Err(error);
                }
            }
            State::Closed(_) | State::Dropped => {}
        }
        Ok(())
    }

    /// Makes the file, with the entries so far. It does nothing the second time.
    pub fn open(&self) -> io::Result<()> {
        let mut state = self.lock();
        let State::Held(text) = &*state else {
            return Ok(());
        };
        match LogFile::create(&self.folder, self.command, self.limits, text) {
            Ok(file) => {
                *state = State::Open(file);
                Ok(())
            }
            Err(error) => {
                *state = State::Dropped;
                Err(error)
            }
        }
    }

    pub fn close(&self) {
        let mut state = self.lock();
        match &*state {
            State::Held(_) => *state = State::Dropped,
            State::Open(file) => *state = State::Closed(file.path().into()),
            State::Closed(_) | State::Dropped => {}
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The file, if there is one and nothing has failed to reach it.
    pub fn path(&self) -> Option<PathBuf> {
        match &*self.lock() {
            State::Open(file) => Some(file.path().into()),
            State::Closed(path) => Some(path.clone()),
            State::Held(_) | State::Dropped => None,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    fn log_in(home: &TempDir) -> CommandLog {
        CommandLog::new(home.path().join("logs"), "run", Limits::SMALL)
    }

    fn text_of(log: &CommandLog) -> String {
        fs::read_to_string(log.path().unwrap()).unwrap()
    }

    #[test]
    fn entries_wait_until_the_log_is_opened_and_stop_when_it_is_closed() {
        let home = TempDir::new().unwrap();
        let log = log_in(&home);
        log.append("before").unwrap();
        assert!(!log.folder().exists());

        log.open().unwrap();
        log.open().unwrap();
        log.append("after").unwrap();
        log.close();
        log.append("too late").unwrap();
        assert_eq!(text_of(&log), "before\nafter\n");
    }

    #[test]
    fn what_waits_is_bounded_and_so_is_one_entry() {
        let home = TempDir::new().unwrap();
        let log = log_in(&home);
        log.append("first").unwrap();
        for _ in 0..100 {
            log.append(&"€".repeat(5000)).unwrap();
        }
        log.append("last").unwrap();
        log.open().unwrap();

        let text = text_of(&log);
        assert!(text.len() <= Limits::SMALL.step_bytes);
        assert!(text.starts_with("first\n") && text.ends_with("last\n"));
    }

    #[test]
    fn a_log_that_cannot_be_written_fails_once() {
        let home = TempDir::new().unwrap();
        let log = log_in(&home);
        fs::write(log.folder(), "a file in the folder's place").unwrap();

        assert!(log.open().is_err());
        assert!(log.open().is_ok());
        assert!(log.append("more").is_ok());
        assert_eq!(log.path(), None);
    }
}
