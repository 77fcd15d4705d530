//! A home's pinned environments. Each is built once, and shared by all the tasks with those pins.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::failed;
use crate::foundation::file_lock;
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::BuildLog;
use crate::host::executor::build_log::BuildOutput;
use crate::host::executor::install::{self, IndexAccess};
use crate::host::executor::protocol::Ending;
use crate::input::task::Pins;

/// This file is written last, so that a build that was interrupted is begun again.
const FINISHED: &str = "finished";
/// The extensions of an environment's two lock files, which are beside its folder.
const USE_LOCK: &str = "use";
const BUILD_LOCK: &str = "build";

/// `evalk gc` leaves the environment alone for as long as this is held.
pub struct PinnedEnvironment {
    folder: PathBuf,
    _in_use: File,
}

impl PinnedEnvironment {
    pub async fn find_or_build(
        environments: &Path,
        pins: Pins<'_>,
        log: &BuildLog,
    ) -> Result<Self, Failure> {
        let cannot_lock = failed("lock a pinned environment");
        let environment = Self::hold(environments, pins).map_err(&cannot_lock)?;
        let _building = environment.wait_to_build(log).await.map_err(&cannot_lock)?;
        if !environment.is_built() {
            environment.build(pins, log).await?;
        }
        Ok(environment)
    }

    /// The folder to put first on the `PATH`.
    pub fn programs(&self) -> PathBuf {
        self.folder.join("bin")
    }

    fn hold(environments: &Path, pins: Pins) -> io::Result<Self> {
        fs::create_dir_all(environments)?;
        let folder = environments.join(install::key(pins));
        let in_use = lock_file(&folder, USE_LOCK)?;
        in_use.lock_shared()?;
        Ok(Self {
            folder,
            _in_use: in_use,
        })
    }

    /// Returns the lock that keeps others from building this environment at the same time.
    async fn wait_to_build(&self, log: &BuildLog) -> io::Result<File> {
        let lock = lock_file(&self.folder, BUILD_LOCK)?;
        if !file_lock::try_take(&lock) {
            log.set_detail("waiting for another task, which is installing the same packages");
            file_lock::take(&lock).await;
        }
        Ok(lock)
    }

    fn is_built(&self) -> bool {
        // Its Python is a link to one of the host's, which may have been removed since.
        self.folder.join(FINISHED).exists() && self.programs().join("python3").exists()
    }

    async fn build(&self, pins: Pins<'_>, log: &BuildLog) -> Result<(), Failure> {
        let cannot_build = failed("build a pinned environment");
        let command = self.install_command(pins).await.map_err(&cannot_build)?;
        let mut output = log.begin(&install::describe(pins));
        let ending = run(command, &mut output).await.map_err(&cannot_build)?;
        let complaint = output.complaint();
        log.end(output, ending);

        if ending != Ending::Exited(0) {
            let problem = format!("the pinned packages did not install: {complaint}");
            return Err(Failure::new(Cause::ImageUnavailable, problem));
        }
        fs::write(self.folder.join(FINISHED), "").map_err(&cannot_build)
    }

    /// Empties the folder, and returns the command that installs the packages in it.
    async fn install_command(&self, pins: Pins<'_>) -> io::Result<Command> {
        let _ = remove(&self.folder);
        fs::create_dir_all(&self.folder)?;
        let requirements = self.folder.join("requirements.txt");
        fs::write(&requirements, install::requirements(pins))?;

        let mut command = Command::new("/bin/sh");
        command.args(["-c", install::SCRIPT, "install.sh"]);
        command
            .arg(&self.folder)
            .arg(pins.python)
            .arg(&requirements);
        // In the user's own project, uv would read that project's settings.
        command.current_dir(&self.folder);

        let access = IndexAccess::of_this_host().await;
        command.envs(&access.variables);
        if let Some(certificates) = &access.certificates {
            for name in IndexAccess::CERTIFICATE_VARIABLES {
                command.env(name, certificates);
            }
        }
        Ok(command)
    }
}

/// Runs the install script, which prints everything on its standard output.
async fn run(mut command: Command, output: &mut BuildOutput) -> io::Result<Ending> {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut stdout = child.stdout.take().expect("it was piped");
    let mut piece = Vec::new();
    while stdout.read_buf(&mut piece).await? > 0 {
        output.push(&piece);
        piece.clear();
    }

    let status = child.wait().await?;
    Ok(match status.code() {
        Some(code) => Ending::Exited(code),
        None => Ending::Signalled(status.signal().unwrap_or_default()),
    })
}

/// Removes the environments that no evalk is using. Returns how many those are.
pub fn remove_unused(environments: &Path, dry_run: bool) -> usize {
    let Ok(entries) = fs::read_dir(environments) else {
        return 0;
    };
    let mut removed = 0;
    for folder in entries.flatten().map(|entry| entry.path()) {
        if folder.is_dir()
            && let Ok(in_use) = lock_file(&folder, USE_LOCK)
            && in_use.try_lock().is_ok()
            && (dry_run || remove(&folder).is_ok())
        {
            removed += 1;
        }
    }
    removed
}

fn remove(folder: &Path) -> io::Result<()> {
    // This goes first, so that an environment that is only half removed does not count as built.
    let _ = fs::remove_file(folder.join(FINISHED));
    fs::remove_dir_all(folder)
}

fn lock_file(folder: &Path, extension: &str) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(folder.with_extension(extension))
}
