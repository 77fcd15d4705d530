//! Images as sets of files on the host, and the folders in which sandboxes get a copy of them.
//!
//! Copying a whole tree for every launch would take longer than a short launch does. So a few
//! folders are reused, and before a launch only the files that differ from the image are put back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

use crate::foundation::clock;
use crate::trees::git::Snapshot;
use crate::trees::patch::{self, MODE_SYMLINK};

/// What a folder holds, by name.
pub type Manifest = BTreeMap<OsString, Entry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Folder(Manifest),
    Link(PathBuf),
    File {
        /// The file's pristine copy, which no sandbox uses directly.
        pristine: PathBuf,
        modified: SystemTime,
    },
}

/// Changes whenever a file is written to, moved or given another mode.
#[derive(PartialEq)]
struct Stamp {
    size: u64,
    /// Both times are in seconds and nanoseconds.
    modified: [i64; 2],
    status_changed: [i64; 2],
}

/// A file as it was when it was put into a sandbox's folder.
struct Placed {
    entry: Entry,
    stamp: Stamp,
}

pub struct Workspace {
    folder: TempDir,
    pristine_copies: usize,
    /// By inode.
    placed: HashMap<u64, Placed>,
}

impl Workspace {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::new_in(parent)?;
        fs::create_dir(folder.path().join("pristine"))?;
        Ok(Self {
            folder,
            pristine_copies: 0,
            placed: HashMap::new(),
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes an image that holds a git tree as the folder `tree`.
    pub fn import(&mut self, tree: &Snapshot) -> io::Result<Manifest> {
        let mut root = Manifest::new();
        for found in tree.files().map_err(io::Error::other)? {
            let (path, file) = found.map_err(io::Error::other)?;
            let entry = self.import_file(&file)?;
            let name = path.file_name().unwrap_or_default();
            folder_of(&mut root, &path)?.insert(name.into(), entry);
        }
        Ok(Manifest::from([("tree".into(), Entry::Folder(root))]))
    }

    fn import_file(&mut self, file: &patch::File) -> io::Result<Entry> {
        if file.mode == MODE_SYMLINK {
            return Ok(Entry::Link(OsStr::from_bytes(&file.contents).into()));
        }
        let pristine = self.next_pristine_path();
        fs::write(&pristine, &file.contents)?;
        fs::set_permissions(&pristine, Permissions::from_mode(file.mode & 0o777))?;
        Ok(Entry::File {
            pristine,
            modified: clock::long_ago(),
        })
    }

    /// Makes an image of a folder in the workspace, as it is now. Pipes and sockets are left out.
    pub fn capture(&mut self, folder: impl AsRef<Path>) -> io::Result<Manifest> {
        let mut manifest = Manifest::new();
        for found in read_folder(&self.path().join(folder))? {
            let entry = match self.recognise(&found)? {
                Some(entry) => entry,
                None if found.file_type()?.is_dir() => Entry::Folder(self.capture(found.path())?),
                None if found.file_type()?.is_file() => self.capture_file(&found)?,
                None => continue,
            };
            manifest.insert(found.file_name(), entry);
        }
        Ok(manifest)
    }

    fn capture_file(&mut self, found: &DirEntry) -> io::Result<Entry> {
        let metadata = found.metadata()?;
        let pristine = self.next_pristine_path();
        fs::copy(found.path(), &pristine)?;
        let entry = Entry::File {
            pristine,
            modified: metadata.modified()?,
        };
        // A file with other names, as uv's are in its cache, must not be left for a launch to edit.
        if metadata.nlink() == 1 {
            self.note_placed(&entry, &metadata);
        }
        Ok(entry)
    }

    fn note_placed(&mut self, entry: &Entry, file: &Metadata) {
        let placed = Placed {
            entry: entry.clone(),
            stamp: Stamp::of(file),
        };
        self.placed.insert(file.ino(), placed);
    }

    /// Makes the folder `name` hold the image and nothing else. Returns its path.
    pub fn restore(&mut self, name: impl AsRef<Path>, image: &Manifest) -> io::Result<PathBuf> {
        let root = self.path().join(name);
        fs::create_dir_all(&root)?;
        self.restore_folder(&root, image)?;
        Ok(root)
    }

    fn restore_folder(&mut self, folder: &Path, wanted: &Manifest) -> io::Result<()> {
        let mut kept = HashSet::new();
        for found in read_folder(folder)? {
            let name = found.file_name();
            if self.keep_or_remove(&found, wanted.get(&name))? {
                kept.insert(name);
            }
        }
        for (name, entry) in wanted {
            if !kept.contains(name) {
                self.place(&folder.join(name), entry)?;
            }
        }
        Ok(())
    }

    /// Removes what was found, unless it is what the image wants there. Returns whether it stays.
    fn keep_or_remove(&mut self, found: &DirEntry, wanted: Option<&Entry>) -> io::Result<bool> {
        if found.file_type()?.is_dir() {
            if let Some(Entry::Folder(inner)) = wanted {
                self.restore_folder(&found.path(), inner)?;
                return Ok(true);
            }
            self.restore_folder(&found.path(), &Manifest::new())?;
            fs::remove_dir(found.path())?;
            return Ok(false);
        }
        if wanted.is_some() && self.recognise(found)?.as_ref() == wanted {
            return Ok(true);
        }
        fs::remove_file(found.path())?;
        Ok(false)
    }

    fn place(&mut self, path: &Path, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Folder(inner) => {
                fs::create_dir(path)?;
                self.restore_folder(path, inner)
            }
            Entry::Link(target) => symlink(target, path),
            Entry::File { pristine, modified } => {
                fs::copy(pristine, path)?;
                let file = File::open(path)?;
                file.set_modified(*modified)?;
                self.note_placed(entry, &file.metadata()?);
                Ok(())
            }
        }
    }

    /// The entry of a link, or of a file that has not changed since it was placed.
    fn recognise(&self, found: &DirEntry) -> io::Result<Option<Entry>> {
        if found.file_type()?.is_symlink() {
            return Ok(Some(Entry::Link(fs::read_link(found.path())?)));
        }
        let metadata = found.metadata()?;
        match self.placed.get(&metadata.ino()) {
            Some(placed) if placed.stamp == Stamp::of(&metadata) => Ok(Some(placed.entry.clone())),
            _ => Ok(None),
        }
    }

    fn next_pristine_path(&mut self) -> PathBuf {
        self.pristine_copies += 1;
        self.path()
            .join(format!("pristine/{}", self.pristine_copies))
    }
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self {
            size: file.size(),
            modified: [file.mtime(), file.mtime_nsec()],
            status_changed: [file.ctime(), file.ctime_nsec()],
        }
    }
}

/// The manifest of the folder that holds `path`. Folders on the way are added if they are missing.
fn folder_of<'m>(root: &'m mut Manifest, path: &Path) -> io::Result<&'m mut Manifest> {
    let mut folder = root;
    for name in path.parent().unwrap_or(Path::new("")) {
        let entry = folder
            .entry(name.into())
            .or_insert(Entry::Folder(Manifest::new()));
        let Entry::Folder(inner) = entry else {
            return Err(io::Error::other(format!(
                "{} lies below a file",
                path.display()
            )));
        };
        folder = inner;
    }
    Ok(folder)
}

/// Gives a folder its rights back first, or a launch that took them away would fail all later ones.
fn read_folder(folder: &Path) -> io::Result<Vec<DirEntry>> {
    if fs::metadata(folder)?.mode() & 0o700 != 0o700 {
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    }
    fs::read_dir(folder)?.collect()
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
