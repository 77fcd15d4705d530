//! Images for the process executor.
//!
//! Copying a tree for every launch would take longer than a short launch does. Instead a few folders are reused, and
//! before a launch only the files that differ from the image are put back.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::git::Snapshot;
use crate::patch::MODE_SYMLINK;

pub type Manifest = BTreeMap<PathBuf, Entry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Folder,
    Link(PathBuf),
    /// The number of a pristine copy, and the time to give the file.
    File(usize, SystemTime),
}

/// Changes whenever a file is written to, replaced or given another mode.
type Stamp = (u64, u64, [i64; 4]);

pub struct Workspace {
    folder: TempDir,
    copies: usize,
    /// The files as they were put in place, by their full path.
    placed: HashMap<PathBuf, (Entry, Stamp)>,
}

impl Workspace {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::new_in(parent)?;
        fs::create_dir(folder.path().join("pristine"))?;
        Ok(Self { folder, copies: 0, placed: HashMap::new() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// An image that holds a git tree as the folder `tree`.
    pub fn import(&mut self, tree: &Snapshot) -> io::Result<Manifest> {
        let mut manifest = Manifest::from([("tree".into(), Entry::Folder)]);
        for entry in tree.files().map_err(io::Error::other)? {
            let (path, file) = entry.map_err(io::Error::other)?;
            let path = Path::new("tree").join(path);
            let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            manifest.extend(folders.map(|folder| (folder.into(), Entry::Folder)));
            let entry = match file.mode {
                MODE_SYMLINK => Entry::Link(OsStr::from_bytes(&file.contents).into()),
                mode => self.add_pristine(crate::clock::long_ago(), |copy| {
                    fs::write(copy, &file.contents)?;
                    fs::set_permissions(copy, Permissions::from_mode(mode & 0o777))
                })?,
            };
            manifest.insert(path, entry);
        }
        Ok(manifest)
    }

    /// An image of the folder `name` as it is now.
    pub fn capture(&mut self, name: &str) -> io::Result<Manifest> {
        let root = self.folder.path().join(name);
        let mut manifest = Manifest::new();
        for found in WalkDir::new(&root).min_depth(1) {
            let found = found?;
            let entry = match self.recognise(&found)? {
                Some(entry) => entry,
                None if !found.file_type().is_file() => continue,
                None => {
                    self.add_pristine(found.metadata()?.modified()?, |copy| fs::copy(found.path(), copy).map(drop))?
                }
            };
            manifest.insert(relative(&found, &root).into(), entry);
        }
        Ok(manifest)
    }

    /// Makes the folder `name` hold the image and nothing else. Returns its path.
    pub fn restore(&mut self, name: &str, image: &Manifest) -> io::Result<PathBuf> {
        let root = self.folder.path().join(name);
        fs::create_dir_all(&root)?;
        let mut missing: BTreeMap<_, _> = image.iter().map(|(path, entry)| (path.as_path(), entry)).collect();
        unlock_folders(&root)?;
        for found in WalkDir::new(&root).min_depth(1).contents_first(true) {
            let found = found?;
            let path = relative(&found, &root);
            match self.recognise(&found)? {
                Some(entry) if image.get(path) == Some(&entry) => drop(missing.remove(path)),
                Some(Entry::Folder) => fs::remove_dir(found.path())?,
                _ => fs::remove_file(found.path())?,
            }
        }
        for (path, entry) in missing {
            self.place(root.join(path), entry)?;
        }
        Ok(root)
    }

    fn place(&mut self, path: PathBuf, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Folder => fs::create_dir(path),
            Entry::Link(target) => symlink(target, path),
            Entry::File(number, modified) => {
                fs::copy(self.pristine(*number), &path)?;
                let file = File::open(&path)?;
                file.set_modified(*modified)?;
                self.placed.insert(path, (entry.clone(), stamp(&file.metadata()?)));
                Ok(())
            }
        }
    }

    /// What is at a path, unless it is a file that has changed since it was placed.
    fn recognise(&self, found: &walkdir::DirEntry) -> io::Result<Option<Entry>> {
        Ok(match found.file_type() {
            kind if kind.is_dir() => Some(Entry::Folder),
            kind if kind.is_symlink() => Some(Entry::Link(fs::read_link(found.path())?)),
            _ => {
                let now = stamp(&found.metadata()?);
                self.placed.get(found.path()).filter(|(_, then)| *then == now).map(|(entry, _)| entry.clone())
            }
        })
    }

    fn add_pristine(&mut self, modified: SystemTime, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<Entry> {
        self.copies += 1;
        write(&self.pristine(self.copies))?;
        Ok(Entry::File(self.copies, modified))
    }

    fn pristine(&self, number: usize) -> PathBuf {
        self.folder.path().join(format!("pristine/{number}"))
    }
}

/// A launch that took away the rights to one of its folders must not thereby fail the launches after it.
fn unlock_folders(folder: &Path) -> io::Result<()> {
    if fs::metadata(folder)?.mode() & 0o700 != 0o700 {
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    }
    fs::read_dir(folder)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() { unlock_folders(&entry.path()) } else { Ok(()) }
    })
}

fn relative<'a>(found: &'a walkdir::DirEntry, root: &Path) -> &'a Path {
    found.path().strip_prefix(root).expect("the walk started there")
}

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.size(), [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()])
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
            let output = std::process::Command::new("sh").args(["-ec", script]).current_dir(&root).output().unwrap();
            assert!(output.status.success(), "{script}");
            String::from_utf8(output.stdout).unwrap()
        };
        let listing = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat a/kept a/edited gone";
        sh("mkdir a b; echo 1 > a/kept; echo 2 > a/edited; echo 3 > gone; chmod +x gone; ln -s a link");
        let (image, before) = (workspace.capture("arm").unwrap(), sh(listing));

        workspace.restore("arm", &image).unwrap();
        sh("echo 9 > a/edited; rm -r gone link b; mkdir -p gone/x; ln -s a b; mkfifo pipe; echo > new; chmod 0 a");
        workspace.restore("arm", &image).unwrap();
        assert_eq!(sh(listing), before);
    }
}
