//! Each folder of the library uses only the folders before it.

use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

fn library() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("orchestrator")
}

/// In the order in which `lib.rs` declares them.
fn folders() -> Vec<String> {
    let declarations = std::fs::read_to_string(library().join("lib.rs")).unwrap();
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    declaration
        .captures_iter(&declarations)
        .map(|found| found[1].to_owned())
        .collect()
}

/// The names that a file takes from the root of the crate. `depth` is how far below the root its
/// module is.
fn names_from_root(source: &str, depth: usize) -> Vec<String> {
    let code: Vec<_> = source
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let path = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\{{)")).unwrap();
    let code = code.join("\n");
    // An inline module of tests is one level deeper than its file.
    let code = code.replace("use super::*;", "");
    path.captures_iter(&code)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn no_import_points_to_a_later_folder() {
    let folders = folders();
    let mut wrong = Vec::new();
    for (position, folder) in folders.iter().enumerate() {
        for entry in WalkDir::new(library().join(folder)) {
            let entry = entry.unwrap();
            if entry.path().extension() != Some("rs".as_ref()) {
                continue;
            }
            let depth = entry.depth() + usize::from(entry.file_name() != "mod.rs");
            let source = std::fs::read_to_string(entry.path()).unwrap();
            for name in names_from_root(&source, depth) {
                if !folders[..=position].contains(&name) {
                    wrong.push(format!("{} uses crate::{name}", entry.path().display()));
                }
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn imports_are_found_by_either_kind_of_path() {
    let source = "// crate::cli\nuse crate::run::A;\nuse super::B;\nuse super::super::host::C;\nuse crate::{D};";
    assert_eq!(names_from_root(source, 2), ["run", "host", "{"]);
}

#[test]
fn the_library_is_nine_folders_and_the_released_adapters_and_each_says_what_it_is_for() {
    let folders = folders();
    assert_eq!(folders.last().unwrap(), "released");
    assert!(folders.len() <= 10, "{folders:?}");
    for folder in folders {
        let opening = std::fs::read_to_string(library().join(&folder).join("mod.rs")).unwrap();
        assert!(opening.starts_with("//! "), "{folder}");
    }
}
