//! The folders in which the home keeps repositories, and the lock that lets processes share them.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use git2::{ErrorClass, Repository, RepositoryInitOptions};
use walkdir::WalkDir;

use super::{Repo, damage, message, shell_word};
use crate::foundation::activity::Activity;
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};

/// Where a mirror keeps the commit that is checked out at its source. Its `HEAD` points here.
pub const SOURCE_HEAD: &str = "refs/evalk/HEAD";
/// How libgit2 starts the name of a pack that it is still receiving.
const UNFINISHED_PACK: &[u8] = b"pack_git2_";

/// The folder of one of the home's bare repositories. It need not exist.
#[derive(Clone)]
pub struct Cache {
    path: PathBuf,
    source: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Mirror,
    Copies,
}

impl Kind {
    /// What errors call the repository. Its folder is named by a hash of this.
    fn name(self, source: &str) -> String {
        match self {
            Self::Mirror => source.into(),
            Self::Copies => format!("commits of {source}"),
        }
    }
}

impl Cache {
    /// The mirror of `source`.
    pub fn mirror(folder: &Path, source: &str) -> Self {
        Self::new(folder, source, Kind::Mirror)
    }

    /// The commits of `source` that were copied from clones.
    pub fn copies(folder: &Path, source: &str) -> Self {
        Self::new(folder, source, Kind::Copies)
    }

    fn new(folder: &Path, source: &str, kind: Kind) -> Self {
        Self {
            path: folder.join(digest::key(&kind.name(source))),
            source: source.into(),
            kind,
        }
    }

    /// Opens the repository if it can be opened as it is, and waits for no lock.
    pub fn peek(&self) -> Option<Repo> {
        let git = Repository::open_bare(&self.path).ok()?;
        Some(self.repo(git))
    }

    /// Opens the repository if its folder exists. Only if that needs mending is the lock taken.
    pub fn open_existing(&self) -> Result<Option<Repo>> {
        if let Some(repo) = self.peek() {
            return Ok(Some(repo));
        }
        if !self.path.is_dir() {
            return Ok(None);
        }
        self.lock()?.open().map(Some)
    }

    /// Waits until no other process or thread is fetching or copying into it.
    pub fn lock(&self) -> Result<LockedCache<'_>> {
        let lock_path = self.path.with_extension("lock");
        let lock = File::create(&lock_path).map_err(Error::writing(&lock_path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let name = format!("waiting for another task to fetch {}", self.source);
                let _waiting = Activity::begin(&name);
                lock.lock().map_err(Error::writing(&lock_path))?;
            }
            Err(TryLockError::Error(error)) => return Err(Error::writing(&lock_path)(error)),
        }

        self.remove_leftovers();
        Ok(LockedCache {
            cache: self,
            _lock: lock,
        })
    }

    /// The error for damage that evalk cannot mend. Whether to remove the folder is for the user
    /// to decide, since it may hold the last copy of a commit.
    pub fn damaged(&self, problem: &str) -> Error {
        let source = &self.source;
        let remove = format!("rm -rf {}", shell_word(&self.path));
        match self.kind {
            Kind::Mirror => Error::Usage {
                problem: format!("the mirror of {source} is damaged: {problem}"),
                hint: format!(
                    "if that repository can be reached and still has your tasks' commits, run \
                     `{remove}` and try again; or give a clone with `--repo DIR`"
                ),
            },
            Kind::Copies => Error::Usage {
                problem: format!("the commits copied for {source} are damaged: {problem}"),
                hint: format!(
                    "give the clone again with `--repo DIR`, which mends them; or run `{remove}`, \
                     after which every commit must be copied or fetched again"
                ),
            },
        }
    }

    /// Says what it means that git failed in this repository.
    pub fn explain(&self, error: git2::Error) -> Error {
        if damage::may_explain(&error) {
            return self.damaged(&message(&error));
        }
        if error.class() == ErrorClass::Os {
            return Error::writing(&self.path)(io::Error::other(message(&error)));
        }
        error.into()
    }

    /// While evalk's lock is held, git's own locks and unfinished packs are from a killed process.
    fn remove_leftovers(&self) {
        let outside_objects = WalkDir::new(&self.path)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "objects");
        let packs = WalkDir::new(self.path.join("objects/pack"));

        for entry in outside_objects.chain(packs).flatten() {
            let name = entry.file_name().as_encoded_bytes();
            if !name.ends_with(b".lock") && !name.starts_with(UNFINISHED_PACK) {
                continue;
            }
            let path = entry.path();
            match fs::remove_file(path) {
                Ok(()) => tracing::info!("removed the leftover {}", path.display()),
                Err(error) => tracing::debug!("cannot remove {}: {error}", path.display()),
            }
        }
    }

    fn repo(&self, git: Repository) -> Repo {
        Repo {
            git,
            name: self.kind.name(&self.source),
            cache: Some(self.clone()),
        }
    }
}

/// The sole right to fetch or copy into a [`Cache`].
pub struct LockedCache<'c> {
    cache: &'c Cache,
    _lock: File,
}

impl LockedCache<'_> {
    /// Opens the repository. If it does not exist or lacks its `HEAD`, what is missing is made.
    pub fn open(&self) -> Result<Repo> {
        let path = &self.cache.path;
        match Repository::open_bare(path) {
            Ok(git) => return Ok(self.cache.repo(git)),
            Err(error) => tracing::debug!("cannot open {}: {}", path.display(), error.message()),
        }

        // evalk keeps nothing in the config, so one that cannot be parsed can be made anew.
        let config = path.join("config");
        if git2::Config::open(&config).is_err_and(|error| error.class() == ErrorClass::Config) {
            rename(&config, &config.with_extension("damaged"))?;
        }
        self.init(path)
    }

    /// Makes an empty repository beside this one. It is removed unless it takes this one's place.
    pub fn begin_replacement(&self) -> Result<Replacement<'_>> {
        let path = self.cache.path.with_extension("new");
        // One that is there already was being fetched by a process that was killed.
        if path.exists() {
            fs::remove_dir_all(&path).map_err(Error::writing(&path))?;
        }
        Ok(Replacement {
            repo: self.init(&path)?,
            path,
            locked: self,
        })
    }

    fn init(&self, path: &Path) -> Result<Repo> {
        let mut options = RepositoryInitOptions::new();
        options.bare(true).initial_head(SOURCE_HEAD);
        match Repository::init_opts(path, &options) {
            Ok(git) => Ok(self.cache.repo(git)),
            Err(error) => Err(self.cache.explain(error)),
        }
    }
}

/// A repository that is being filled to take the place of a damaged one.
pub struct Replacement<'l> {
    pub repo: Repo,
    path: PathBuf,
    locked: &'l LockedCache<'l>,
}

impl Replacement<'_> {
    /// Takes the damaged repository's place, and returns the folder to which that was moved.
    ///
    /// It is not deleted, since it may hold commits that the source has lost.
    pub fn install(self) -> Result<PathBuf> {
        let damaged = &self.locked.cache.path;
        let mut number = 1;
        let aside = loop {
            let candidate = damaged.with_extension(format!("damaged-{number}"));
            if !candidate.exists() {
                break candidate;
            }
            number += 1;
        };

        rename(damaged, &aside)?;
        rename(&self.path, damaged)?;
        move_loose_objects(&aside, damaged)?;
        Ok(aside)
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        // After `install` there is nothing here.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// A fetch writes packs, so a mirror's loose objects are arms, which a running task may still need.
fn move_loose_objects(from: &Path, to: &Path) -> Result<()> {
    for first_byte in 0..=u8::MAX {
        let folder = format!("objects/{first_byte:02x}");
        if from.join(&folder).exists() && !to.join(&folder).exists() {
            rename(&from.join(&folder), &to.join(&folder))?;
        }
    }
    Ok(())
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(Error::writing(to))
}
