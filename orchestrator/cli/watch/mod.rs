//! Lets a user watch a command: progress, `--verbose` and the log file.
//!
//! ```text
//! tracing events -> subscriber -> screen (with --verbose)
//!                              -> command_log -> log_file, log_folder
//! activities     -> ticker     -> screen (as bars, or as plain reminders)
//! ```
//!
//! The rest of evalk only emits tracing events and holds activities. There is one standard error
//! and one log for the whole process, so their state is global. docs/watching.md describes what
//! the user sees.

mod activity_lines;
mod bars;
mod command_log;
mod log_file;
mod log_folder;
mod screen;
mod subscriber;
mod ticker;

use std::backtrace::Backtrace;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock, mpsc};
use std::time::Duration;
use std::{io, panic, thread};

pub use self::bars::SweepView;
use self::command_log::CommandLog;
use self::log_folder::Limits;
pub use self::screen::{has_bars, hide_sweep, remove_bars, show_sweep};
use self::subscriber::FILE_ONLY;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::results::mask::Mask;

/// The exit code of a command that was refused for its input.
const BAD_INPUT: u8 = 2;
/// How long a panic or a signal waits for the log and the screen.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(2);

static IS_VERBOSE: OnceLock<bool> = OnceLock::new();
/// Empty if the command keeps no log.
static LOG: OnceLock<CommandLog> = OnceLock::new();
static SECRETS: LazyLock<Mask> = LazyLock::new(Mask::of_secrets);

/// What to show of a command, and what to keep.
pub struct Options<'a> {
    pub verbose: bool,
    /// The command's word in the name of its log file, or `None` if it keeps no log.
    pub log_name: Option<&'static str>,
    pub arguments: &'a [OsString],
    pub home: &'a Home,
}

/// Begins to show progress and to collect the log. It writes nothing in the home.
pub fn start(options: Options) {
    IS_VERBOSE.get_or_init(|| options.verbose);
    if let Some(name) = options.log_name {
        LOG.get_or_init(|| CommandLog::new(options.home.logs(), name, Limits::USUAL));
    }

    if options.verbose || options.log_name.is_some() {
        // The subscriber needs the mask, so the mask must not be made while events reach it.
        LazyLock::force(&SECRETS);
        subscriber::install();
        let version = env!("CARGO_PKG_VERSION");
        tracing::info!("evalk {version}: {}", command_line(options.arguments));
        tracing::debug!(
            "process {} uses the home {}",
            std::process::id(),
            options.home.path().display()
        );
    }

    report_panics();
    if let Err(error) = ticker::start() {
        tracing::warn!("progress cannot be shown: {error}");
    }
}

/// Makes the log's file, if the command keeps a log. Earlier lines have waited in memory, so that
/// a command that is refused for its input leaves nothing behind.
pub fn open_log() {
    if let Some(log) = LOG.get() {
        warn_if_unwritten(log.open());
    }
}

/// Prints a message on standard error, above any bars, and logs it.
pub fn note(message: &str) {
    tracing::info!(target: FILE_ONLY, "{message}");
    screen::print(&masked(message));
}

/// Ends the log with the command's result, and prints the error if there is one. Nothing is printed
/// or logged after this.
pub fn finish(result: &Result<()>) {
    let Err(error) = result else {
        open_log();
        tracing::info!(target: FILE_ONLY, "the command succeeded");
        close_log();
        screen::close(None);
        return;
    };

    if error.exit_code() != BAD_INPUT {
        open_log();
    }
    tracing::error!(target: FILE_ONLY, "error: {error}");
    tracing::error!(target: FILE_ONLY, "hint: {}", error.hint());
    close_log();

    name_log();
    let message = format!("error: {error}\nhint: {}", error.hint());
    screen::close(Some(&masked(&message)));
}

/// Like [`finish`], for a signal that is about to end the process at once.
pub fn finish_abruptly() {
    with_timeout(|| {
        open_log();
        tracing::error!(target: FILE_ONLY, "error: {}", Error::Interrupted);
        close_log();
        name_log();
        screen::close(None);
    });
}

/// Puts each panic in the log, and takes the bars away before Rust prints its own message.
fn report_panics() {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let report = format!("{panic}\n{}", Backtrace::force_capture());
        with_timeout(move || {
            open_log();
            tracing::error!(target: FILE_ONLY, "{report}");
            remove_bars();
            name_log();
        });
        print_panic(panic);
    }));
}

/// Gives up waiting for `work` after a while. A thread that panics may hold the lock that the work
/// needs, and a signal must end evalk even if standard error is a full pipe.
fn with_timeout(work: impl FnOnce() + Send + 'static) {
    let (sender, receiver) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || {
        work();
        let _ = sender.send(());
    });
    let _ = receiver.recv_timeout(LAST_WORDS_TIMEOUT);
}

fn append_to_log(entry: &str) {
    if let Some(log) = LOG.get() {
        warn_if_unwritten(log.append(entry));
    }
}

fn close_log() {
    if let Some(log) = LOG.get() {
        log.close();
    }
}

fn log_path() -> Option<PathBuf> {
    LOG.get()?.path()
}

fn name_log() {
    if let Some(path) = log_path() {
        screen::print(&format!("the log of this command is {}", path.display()));
    }
}

/// A log fails at most once, so this warns at most once.
fn warn_if_unwritten(result: io::Result<()>) {
    if let Err(error) = result
        && let Some(log) = LOG.get()
    {
        screen::print(&format!(
            "warning: cannot write a log in {}, so this command goes on without one: {error}",
            log.folder().display()
        ));
    }
}

fn is_verbose() -> bool {
    IS_VERBOSE.get() == Some(&true)
}

/// People paste standard error into bug reports, and a batch system keeps it in a file.
fn masked(text: &str) -> String {
    let mut text = text.to_owned();
    SECRETS.text(&mut text);
    text
}

/// The arguments as they would be typed into a shell.
fn command_line(arguments: &[OsString]) -> String {
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::{env, fs};

    use tempfile::TempDir;

    use super::*;

    const CHILD_HOME: &str = "EVALK_TEST_PANIC_HOME";

    /// Watching is global, so the test runs itself again and panics in that process.
    #[test]
    fn a_panic_is_logged_and_the_log_is_named() {
        if let Some(home) = env::var_os(CHILD_HOME) {
            start(Options {
                verbose: false,
                log_name: Some("run"),
                arguments: &["evalk".into(), "run".into(), "a b".into()],
                home: &Home::new(Some(home.into())),
            });
            tracing::debug!(target: "sqlx::query", "a dependency's event");
            tracing::info_span!("task", id = %"tiny").in_scope(|| tracing::debug!("our event"));
            panic!("out of cheese");
        }

        let home = TempDir::new().unwrap();
        let child = Command::new(env::current_exe().unwrap())
            .args(["--nocapture", "a_panic_is_logged_and_the_log_is_named"])
            .env(CHILD_HOME, home.path())
            .output()
            .unwrap();

        let mut logs = fs::read_dir(home.path().join("logs")).unwrap();
        let path = logs.next().unwrap().unwrap().path();
        let log = fs::read_to_string(&path).unwrap();
        assert!(log.lines().next().unwrap().ends_with("evalk run 'a b'"));
        assert!(log.contains("out of cheese"), "{log}");
        assert!(log.contains("task{id=tiny}: our event"), "{log}");
        assert!(!log.contains("a dependency's event"), "{log}");

        let stderr = String::from_utf8_lossy(&child.stderr);
        assert!(stderr.contains("out of cheese"), "{stderr}");
        assert!(stderr.contains(path.to_str().unwrap()), "{stderr}");
    }
}
