//! Images for the process executor.
//!
//! Copying a tree for every launch would take longer than a short launch does. Instead a few folders are reused, and
//! before a launch only the files that differ from the image are put back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

use crate::trees::git::Snapshot;
use crate::trees::patch::MODE_SYMLINK;

/// What a folder holds, by name.
pub type Manifest = BTreeMap<OsString, Entry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Folder(Manifest),
    Link(PathBuf),
    /// The number of a pristine copy, and the time to give the file.
    File(usize, SystemTime),
}

/// Changes whenever a file is written to, moved or given another mode.
type Stamp = (u64, [i64; 4]);

pub struct Workspace {
    folder: TempDir,
    copies: usize,
    /// The files as they were put in place, by inode.
    placed: HashMap<u64, (Entry, Stamp)>,
}

impl Workspace {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::new_in(parent)?;
        fs::create_dir(folder.path().join("pristine"))?;
        Ok(Self {
            folder,
            copies: 0,
            placed: HashMap::new(),
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// An image that holds a git tree as the folder `tree`.
    pub fn import(&mut self, tree: &Snapshot) -> io::Result<Manifest> {
        let mut root = Manifest::new();
        for entry in tree.files().map_err(io::Error::other)? {
            let (path, file) = entry.map_err(io::Error::other)?;
            let entry = match file.mode {
                MODE_SYMLINK => Entry::Link(OsStr::from_bytes(&file.contents).into()),
                mode => self.add_pristine(crate::foundation::clock::long_ago(), |copy| {
                    fs::write(copy, &file.contents)?;
                    fs::set_permissions(copy, Permissions::from_mode(mode & 0o777))
                })?,
            };
            let folder =
                path.parent().into_iter().flatten().try_fold(
                    &mut root,
                    |folder, name| match folder
                        .entry(name.into())
                        .or_insert(Entry::Folder(Manifest::new()))
                    {
                        Entry::Folder(inner) => Ok(inner),
                        _ => Err(io::Error::other(format!(
                            "{} lies below a file",
                            path.display()
                        ))),
                    },
                );
            folder?.insert(path.file_name().unwrap_or_default().into(), entry);
        }
        Ok([("tree".into(), Entry::Folder(root))].into())
    }

    /// An image of a folder in the workspace, as it is now.
    pub fn capture(&mut self, folder: impl AsRef<Path>) -> io::Result<Manifest> {
        let mut manifest = Manifest::new();
        for found in read_folder(&self.path().join(folder))? {
            let entry = match self.recognise(&found)? {
                Some(entry) => entry,
                None if found.file_type()?.is_dir() => Entry::Folder(self.capture(found.path())?),
                None if !found.file_type()?.is_file() => continue,
                None => self.add_pristine(found.metadata()?.modified()?, |copy| {
                    fs::copy(found.path(), copy).map(drop)
                })?,
            };
            manifest.insert(found.file_name(), entry);
        }
        Ok(manifest)
    }

    /// Makes the folder `name` hold the image and nothing else. Returns its path.
    pub fn restore(&mut self, name: &str, image: &Manifest) -> io::Result<PathBuf> {
        let root = self.path().join(name);
        fs::create_dir_all(&root)?;
        self.restore_folder(&root, image).map(|()| root)
    }

    fn restore_folder(&mut self, folder: &Path, wanted: &Manifest) -> io::Result<()> {
        let mut sound = HashSet::new();
        for found in read_folder(folder)? {
            match (
                wanted.get_key_value(&found.file_name()),
                found.file_type()?.is_dir(),
            ) {
                (Some((name, Entry::Folder(inner))), true) => {
                    self.restore_folder(&found.path(), inner)?;
                    sound.insert(name);
                }
                (_, true) => self
                    .restore_folder(&found.path(), &Manifest::new())
                    .and_then(|()| fs::remove_dir(found.path()))?,
                (Some((name, entry)), false) if self.recognise(&found)?.as_ref() == Some(entry) => {
                    sound.insert(name);
                }
                (_, false) => fs::remove_file(found.path())?,
            }
        }
        let mut missing = wanted.iter().filter(|(name, _)| !sound.contains(name));
        missing.try_for_each(|(name, entry)| self.place(&folder.join(name), entry))
    }

    fn place(&mut self, path: &Path, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Folder(inner) => {
                fs::create_dir(path).and_then(|()| self.restore_folder(path, inner))
            }
            Entry::Link(target) => symlink(target, path),
            Entry::File(number, modified) => {
                fs::copy(self.pristine(*number), path)?;
                let file = File::open(path)?;
                file.set_modified(*modified)?;
                let placed = file.metadata()?;
                self.placed
                    .insert(placed.ino(), (entry.clone(), stamp(&placed)));
                Ok(())
            }
        }
    }

    /// A link, or a file that has not changed since it was placed.
    fn recognise(&self, found: &DirEntry) -> io::Result<Option<Entry>> {
        if found.file_type()?.is_symlink() {
            return Ok(Some(Entry::Link(fs::read_link(found.path())?)));
        }
        let now = found.metadata()?;
        Ok(self
            .placed
            .get(&now.ino())
            .filter(|(_, then)| *then == stamp(&now))
            .map(|(entry, _)| entry.clone()))
    }

    fn add_pristine(
        &mut self,
        modified: SystemTime,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<Entry> {
        self.copies += 1;
        write(&self.pristine(self.copies))?;
        Ok(Entry::File(self.copies, modified))
    }

    fn pristine(&self, number: usize) -> PathBuf {
        self.path().join(format!("pristine/{number}"))
    }
}

/// A launch that took away the rights to one of its folders must not thereby fail the launches after it.
fn read_folder(folder: &Path) -> io::Result<Vec<DirEntry>> {
    if fs::metadata(folder)?.mode() & 0o700 != 0o700 {
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    }
    fs::read_dir(folder)?.collect()
}

fn stamp(file: &Metadata) -> Stamp {
    (
        file.size(),
        [
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restoring_undoes_whatever_a_launch_did() {
        let parent = TempDir::new().unwrap();
        let mut workspace = Workspace::new_in(parent.path()).unwrap();
        let root = workspace.restore("arm", &Manifest::new()).unwrap();
        let sh = |script: &str| {
            let output = std::process::Command::new("sh")
                .args(["-ec", script])
                .current_dir(&root)
                .output()
                .unwrap();
            assert!(output.status.success(), "{script}");
            String::from_utf8(output.stdout).unwrap()
        };
        let listing =
            "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat a/kept a/edited gone";
        sh(
            "mkdir a b; echo 1 > a/kept; echo 2 > a/edited; echo 3 > gone; chmod +x gone; ln -s a link",
        );
        let (image, before) = (workspace.capture("arm").unwrap(), sh(listing));

        workspace.restore("arm", &image).unwrap();
        sh(
            "echo 9 > a/edited; rm -r gone link b; mkdir -p gone/x; ln -s a b; mkfifo pipe; echo > new; chmod 0 a",
        );
        workspace.restore("arm", &image).unwrap();
        assert_eq!(sh(listing), before);
    }
}
