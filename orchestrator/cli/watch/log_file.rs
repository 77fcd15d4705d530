//! A log file that stays within its limits by cutting out its own middle.
//!
//! A command has one file however long it runs, so there is one file to follow and one to send.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::log_folder::{self, Limits};

const CUT_MARK: &str = "[lines were cut here to keep the log small]\n";
const OWNER_ONLY: u32 = 0o600;

pub struct LogFile {
    /// Its lock tells other processes that the command is still running.
    file: File,
    path: PathBuf,
    folder: PathBuf,
    limits: Limits,
    size: usize,
    /// The size up to which room has been made in the folder.
    allowed_size: usize,
}

impl LogFile {
    pub fn create(folder: &Path, command: &str, limits: Limits, text: &str) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let path = folder.join(log_folder::new_name(command));
        let file = File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(OWNER_ONLY)
            .open(&path)?;
        // On a file system without locks the log counts as ended, and its age protects it.
        let _ = file.lock();

        let mut log = Self {
            file,
            path,
            folder: folder.into(),
            limits,
            size: 0,
            allowed_size: 0,
        };
        log.append(text)?;
        Ok(log)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes at once, so that a process that is killed loses nothing. `text` must fit in a step.
    pub fn append(&mut self, text: &str) -> io::Result<()> {
        if self.size + text.len() > self.allowed_size {
            self.make_room()?;
        }
        self.file.write_all_at(text.as_bytes(), self.size as u64)?;
        self.size += text.len();
        Ok(())
    }

    /// Makes room for one more step: by removing ended logs, and if need be by cutting this one.
    fn make_room(&mut self) -> io::Result<()> {
        let running_bytes = log_folder::prune(&self.folder, self.limits)?;
        // The other half is for the logs of ended commands, and of commands that are yet to start.
        let is_crowded = running_bytes > self.limits.folder_bytes / 2;
        let is_full = self.size + self.limits.step_bytes > self.limits.file_bytes;
        if (is_crowded || is_full) && self.size > self.limits.step_bytes {
            self.cut_middle()?;
        }
        self.allowed_size = self.size + self.limits.step_bytes;
        Ok(())
    }

    /// Rewrites the file in place, which keeps its lock.
    fn cut_middle(&mut self) -> io::Result<()> {
        let mut bytes = vec![0; self.size];
        self.file.read_exact_at(&mut bytes, 0)?;
        let kept = without_middle(&String::from_utf8_lossy(&bytes), self.limits.start_bytes);

        self.file.write_all_at(kept.as_bytes(), 0)?;
        self.file.set_len(kept.len() as u64)?;
        self.size = kept.len();
        Ok(())
    }
}

/// Keeps the whole lines within the first `start_bytes`, and the later half of the rest.
pub fn without_middle(text: &str, start_bytes: usize) -> String {
    // A log that was cut before is cut at the same place, so that it has one mark.
    let start_length = match text.find(CUT_MARK) {
        Some(mark) if mark <= start_bytes => mark,
        _ => start_of_line(text, start_bytes),
    };
    let (start, rest) = text.split_at(start_length);
    let latest = &rest[start_of_line(rest, rest.len() / 2)..];
    format!("{start}{CUT_MARK}{latest}")
}

/// Where the line that holds `offset` begins.
fn start_of_line(text: &str, offset: usize) -> usize {
    let before = &text[..text.floor_char_boundary(offset)];
    before.rfind('\n').map_or(0, |newline| newline + 1)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::SystemTime;

    use tempfile::TempDir;

    use super::*;

    const LIMITS: Limits = Limits::SMALL;

    fn begin(folder: &TempDir) -> LogFile {
        LogFile::create(folder.path(), "run", LIMITS, "the start\n").unwrap()
    }

    fn append_lines(log: &mut LogFile, count: usize) {
        for number in 0..count {
            log.append(&format!("line {number}\n")).unwrap();
        }
    }

    fn total_size(folder: &TempDir) -> usize {
        let entries = fs::read_dir(folder.path()).unwrap();
        entries
            .map(|entry| entry.unwrap().metadata().unwrap().len() as usize)
            .sum()
    }

    fn make_oldest(file: &File) {
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }

    #[test]
    fn only_its_owner_can_read_a_log() {
        let folder = TempDir::new().unwrap();
        let permissions = begin(&folder).file.metadata().unwrap().permissions();
        assert_eq!(permissions.mode() & 0o777, 0o600);
    }

    #[test]
    fn an_endless_log_keeps_its_start_and_its_latest_lines() {
        let folder = TempDir::new().unwrap();
        let mut log = begin(&folder);
        for number in 0..5000 {
            log.append(&format!("line {number}\n")).unwrap();
            assert!(total_size(&folder) <= LIMITS.file_bytes);
        }

        let text = fs::read_to_string(log.path()).unwrap();
        let (start, latest) = text.split_once(CUT_MARK).unwrap();
        assert!(start.starts_with("the start\nline 0\n"));
        assert!(latest.len() > LIMITS.file_bytes / 4);
        for (line, number) in latest.lines().rev().zip((0..5000).rev()) {
            assert_eq!(line, format!("line {number}"));
        }
    }

    #[test]
    fn commands_that_run_at_once_share_the_folder() {
        let folder = TempDir::new().unwrap();
        let mut logs = Vec::new();
        for _ in 0..8 {
            // Each one falls silent when it is as large as it can get, while the next one starts.
            let mut log = begin(&folder);
            append_lines(&mut log, 1000);
            logs.push(log);
            assert!(total_size(&folder) <= LIMITS.folder_bytes);
        }
        for _ in 0..100 {
            for log in &mut logs {
                append_lines(log, 20);
                assert!(total_size(&folder) <= LIMITS.folder_bytes);
            }
        }

        for log in &logs {
            let text = fs::read_to_string(log.path()).unwrap();
            assert!(text.starts_with("the start\n") && text.ends_with("line 19\n"));
        }
    }

    #[test]
    fn the_oldest_ended_logs_make_room_and_nothing_else_does() {
        let folder = TempDir::new().unwrap();
        let running = begin(&folder);
        make_oldest(&running.file);
        let ended = begin(&folder);
        make_oldest(&ended.file);
        let ended_path = ended.path().to_owned();
        drop(ended);
        let foreign = ["notes.log".into(), log_folder::new_name("run") + ".bak"];
        for name in &foreign {
            fs::write(folder.path().join(name), "mine").unwrap();
            make_oldest(&File::open(folder.path().join(name)).unwrap());
        }

        for _ in 0..20 {
            append_lines(&mut begin(&folder), 1000);
            assert!(total_size(&folder) <= LIMITS.folder_bytes);
        }

        assert!(!ended_path.exists());
        assert!(running.path().exists());
        assert!(foreign.iter().all(|name| folder.path().join(name).exists()));
        assert!(total_size(&folder) > LIMITS.folder_bytes / 2);
    }

    #[test]
    fn small_logs_do_not_pile_up() {
        let folder = TempDir::new().unwrap();
        for _ in 0..3 * LIMITS.files {
            begin(&folder);
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), LIMITS.files);
    }
}
