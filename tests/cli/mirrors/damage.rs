//! Finds the files of the home's repositories, and damages them.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::*;

pub fn hash_of(project: &Project, revision: &str) -> String {
    git_line(&project.path("repo"), &["rev-parse", revision])
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = entries.flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.is_file()).collect()
}

pub fn contents_of(files: &[PathBuf]) -> Vec<Vec<u8>> {
    files.iter().map(|file| fs::read(file).unwrap()).collect()
}

/// The folders in the home's `repos`, in order.
pub fn repositories(project: &Project) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.path("home/repos")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

#[track_caller]
pub fn only_repository(project: &Project) -> PathBuf {
    let [repository] = repositories(project).try_into().unwrap();
    repository
}

/// The file of the only pack that has this extension.
#[track_caller]
pub fn pack_file(repository: &Path, extension: &str) -> PathBuf {
    let mut files = files_in(&repository.join("objects/pack"));
    files.retain(|path| path.extension().unwrap() == extension);
    let [file] = files.try_into().unwrap();
    file
}

pub fn loose_object(repository: &Path, hash: &str) -> PathBuf {
    repository.join("objects").join(&hash[..2]).join(&hash[2..])
}

pub fn parents_core(project: &Project) -> String {
    hash_of(project, &format!("main~1:{CORE}"))
}

pub fn remove(path: &Path) {
    fs::remove_file(path).unwrap();
}

/// Git's objects are read-only, so the file is made anew.
pub fn overwrite(path: &Path, contents: &[u8]) {
    remove(path);
    write(path, contents);
}

pub fn empty(path: &Path) {
    overwrite(path, b"");
}

pub fn truncate(path: &Path) {
    let contents = fs::read(path).unwrap();
    overwrite(path, &contents[..contents.len() / 2]);
}

pub fn garble(path: &Path) {
    overwrite(path, b"[\x01 not what git wrote\n");
}

/// Changes one byte of an object in the only pack, and leaves the rest readable.
pub fn corrupt_packed(repository: &Path, hash: &str) {
    let index = pack_file(repository, "idx");
    let listing = git_line(repository, &["verify-pack", "-v", index.to_str().unwrap()]);
    let line = listing.lines().find(|line| line.starts_with(hash)).unwrap();
    let columns: Vec<_> = line.split_whitespace().collect();
    let size: usize = columns[3].parse().unwrap();
    let offset: usize = columns[4].parse().unwrap();

    let pack = pack_file(repository, "pack");
    let mut contents = fs::read(&pack).unwrap();
    contents[offset + size - 6] ^= 0xff;
    overwrite(&pack, &contents);
}

#[derive(Clone, Copy, Debug)]
pub enum Damage {
    MissingHead,
    GarbledHead,
    MissingConfig,
    GarbledConfig,
    MissingRefs,
    GarbledRef,
    DanglingRef,
    GarbledPackedRefs,
    StaleLocks,
    TruncatedPack,
    TruncatedIndex,
    MissingPack,
    MissingIndex,
    MissingObjects,
    CorruptCommit,
    CorruptFolder,
    CorruptFile,
}

impl Damage {
    pub const TO_BOOKKEEPING: [Self; 9] = [
        Self::MissingHead,
        Self::GarbledHead,
        Self::MissingConfig,
        Self::GarbledConfig,
        Self::MissingRefs,
        Self::GarbledRef,
        Self::DanglingRef,
        Self::GarbledPackedRefs,
        Self::StaleLocks,
    ];
    pub const TO_OBJECTS: [Self; 8] = [
        Self::TruncatedPack,
        Self::TruncatedIndex,
        Self::MissingPack,
        Self::MissingIndex,
        Self::MissingObjects,
        Self::CorruptCommit,
        Self::CorruptFolder,
        Self::CorruptFile,
    ];

    pub fn inflict(self, project: &Project) {
        // A failed test shows what it printed.
        println!("{self:?}");
        let mirror = &only_repository(project);
        let main = mirror.join("refs/heads/main");
        match self {
            Self::MissingHead => remove(&mirror.join("HEAD")),
            Self::GarbledHead => garble(&mirror.join("HEAD")),
            Self::MissingConfig => remove(&mirror.join("config")),
            Self::GarbledConfig => garble(&mirror.join("config")),
            Self::MissingRefs => fs::remove_dir_all(mirror.join("refs")).unwrap(),
            Self::GarbledRef => garble(&main),
            Self::DanglingRef => write(&main, "1".repeat(40) + "\n"),
            Self::GarbledPackedRefs => write(&mirror.join("packed-refs"), "no hash here\n"),
            Self::StaleLocks => {
                // Without the branch, a fetch has to write it.
                remove(&main);
                write(&main.with_extension("lock"), "");
                write(&mirror.join("HEAD.lock"), "");
            }
            Self::TruncatedPack => truncate(&pack_file(mirror, "pack")),
            Self::TruncatedIndex => truncate(&pack_file(mirror, "idx")),
            Self::MissingPack => remove(&pack_file(mirror, "pack")),
            Self::MissingIndex => remove(&pack_file(mirror, "idx")),
            Self::MissingObjects => fs::remove_dir_all(mirror.join("objects")).unwrap(),
            Self::CorruptCommit => corrupt_packed(mirror, &hash_of(project, "main~1")),
            Self::CorruptFolder => corrupt_packed(mirror, &hash_of(project, "main~1:engine")),
            Self::CorruptFile => corrupt_packed(mirror, &parents_core(project)),
        }
    }
}
