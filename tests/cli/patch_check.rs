//! `patch check`, against git's own diffs and trees.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::support::*;

/// What `patch check` prints for a patch to this commit.
pub fn check(repo: &Path, commit: &str, patch: &[u8]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path(), patch);
    Ran::from(
        evalk()
            .args(["patch", "check", "--commit", commit, "--repo"])
            .arg(repo)
            .arg(file.path()),
    )
    .json()
}

fn all_paths(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().into_path()).collect()
}

#[test]
fn each_status_exits_0_and_the_repository_is_untouched() {
    let project = Project::new(LATENCY);
    let repo = project.path("repo");
    let patch = project.steps(10);
    git(&repo, &["prune"]);
    let before = all_paths(&repo);

    assert_eq!(
        check(&repo, "main~1", patch.as_bytes())["status"],
        "applied"
    );
    assert_eq!(check(&repo, "main~1", b"\n")["status"], "empty_patch");
    for path in ["engine/core.py/x", "engine"] {
        let patch = format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n");
        assert_eq!(
            check(&repo, "main", patch.as_bytes())["error"],
            format!("{path}: a file and a folder would have the same name")
        );
    }
    assert_eq!(all_paths(&repo), before);
}

#[derive(Clone, Debug)]
enum Entry {
    File { contents: Vec<u8>, mode: u32 },
    Link { target: String },
}

type Tree = BTreeMap<String, Entry>;

/// There are few names and few lines, so that two trees have much in common. Their diffs then have
/// renames, edits and files that become folders.
fn tree() -> impl Strategy<Value = Tree> {
    let names = vec!["a", "b", "x y", "é=1,2.json", "q\"\\\t", "a b", "-- z"];
    let name = prop::sample::select(names);
    let path = prop::collection::vec(name, 1..3).prop_map(|names| names.join("/"));
    let entry = prop_oneof![
        6 => text_file(),
        2 => binary_file(),
        1 => "[a-c]".prop_map(|target| Entry::Link { target }),
    ];
    prop::collection::btree_map(path, entry, 0..10)
}

fn text_file() -> impl Strategy<Value = Entry> {
    let line = prop::sample::select(vec![
        "one\n", "two\n", "two\r\n", "\n", "-- \n", "-- a\n", "++ b\n", "@@\n", "```\n", "end",
    ]);
    let lines = prop::collection::vec(line, 0..30);
    let is_executable = prop::bool::weighted(0.2);
    (lines, is_executable).prop_map(|(lines, is_executable)| Entry::File {
        contents: lines.concat().into_bytes(),
        mode: if is_executable { 0o755 } else { 0o644 },
    })
}

/// Any two differ in at most two bytes, so that git writes a delta between them.
fn binary_file() -> impl Strategy<Value = Entry> {
    const SIZE: usize = 3000;
    (0..SIZE).prop_map(|zeroed| {
        let mut contents: Vec<_> = (0..SIZE).map(|n| (n * n / 7) as u8).collect();
        contents[zeroed] = 0;
        Entry::File {
            contents,
            mode: 0o644,
        }
    })
}

fn diff_option() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec![
        "--no-renames",
        "-M30%",
        "--find-copies-harder",
        "-U0",
        "-U1",
        "--no-prefix",
    ])
}

fn commit(repo: &Path, tree: &Tree) -> String {
    git(repo, &["rm", "-rq", "--ignore-unmatch", "."]);
    for (path, entry) in tree {
        // A name that is a file cannot be a folder too.
        if let Some((folder, _)) = path.split_once('/')
            && tree.contains_key(folder)
        {
            continue;
        }

        let path = repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match entry {
            Entry::Link { target } => symlink(target, path).unwrap(),
            Entry::File { contents, mode } => {
                write(&path, contents);
                fs::set_permissions(path, fs::Permissions::from_mode(*mode)).unwrap();
            }
        }
    }
    commit_all(repo)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..ProptestConfig::with_cases(100)
    })]

    #[test]
    fn gits_diff_of_any_two_trees_gives_the_second(
        first in tree(),
        second in tree(),
        option in diff_option(),
    ) {
        let folder = TempDir::new().unwrap();
        let repo = folder.path();
        git(repo, &["init", "--quiet"]);
        let first = commit(repo, &first);
        let second = commit(repo, &second);
        let patch = git(repo, &["diff", "--binary", option, &first, &second]);

        let checked = check(repo, &first, &patch);
        let shown = String::from_utf8_lossy(&patch);
        let expected = git_line(repo, &["rev-parse", "HEAD^{tree}"]);
        prop_assert_eq!(&checked["tree"], &expected, "{} {}", checked, shown);
        if option != "--no-prefix" {
            prop_assert_eq!(&checked["repairs"], &json!([]), "{} {}", checked, shown);
        }
    }
}
