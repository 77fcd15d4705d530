//! `patch check`, against git's own diffs and trees.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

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

#[test]
fn each_status_exits_0_and_the_repository_is_untouched() {
    let project = Project::new(LATENCY);
    let (repo, patch) = (project.path("repo"), project.steps(10));
    git(&repo, &["prune"]);
    let files = || {
        walkdir::WalkDir::new(&repo)
            .sort_by_file_name()
            .into_iter()
            .map(|entry| entry.unwrap().into_path())
    };
    let before: Vec<_> = files().collect();
    assert_eq!(
        check(&repo, "main~1", patch.as_bytes())["status"],
        "applied"
    );
    assert_eq!(check(&repo, "main~1", b"\n")["status"], "empty_patch");
    for path in ["engine/core.py/x", "engine"] {
        let refused = check(
            &repo,
            "main",
            format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n").as_bytes(),
        );
        assert_eq!(
            refused["error"],
            format!("{path}: a file and a folder would have the same name")
        );
    }
    assert_eq!(files().collect::<Vec<_>>(), before);
}

#[derive(Clone, Debug)]
enum Entry {
    File(Vec<u8>, bool),
    Link(String),
}

/// Few names and few lines, so that two trees have much in common: renames, edits and files that become folders.
fn tree() -> impl Strategy<Value = BTreeMap<String, Entry>> {
    let name = prop::sample::select(vec![
        "a",
        "b",
        "x y",
        "é=1,2.json",
        "q\"\\\t",
        "a b",
        "-- z",
    ]);
    let path = prop::collection::vec(name, 1..3).prop_map(|names| names.join("/"));
    let line = prop::sample::select(vec![
        "one\n", "two\n", "two\r\n", "\n", "-- \n", "-- a\n", "++ b\n", "@@\n", "```\n", "end",
    ]);
    let text = prop::collection::vec(line, 0..30).prop_map(|lines| lines.concat().into_bytes());
    let binary = (0..3000usize).prop_map(|at| {
        (0..3000)
            .map(|n| if n == at { 0 } else { (n * n / 7) as u8 })
            .collect()
    });
    let entry = prop_oneof![
        6 => (text, prop::bool::weighted(0.2)).prop_map(|(text, executable)| Entry::File(text, executable)),
        2 => binary.prop_map(|bytes| Entry::File(bytes, false)),
        1 => "[a-c]".prop_map(Entry::Link),
    ];
    prop::collection::btree_map(path, entry, 0..10)
}

fn commit(repo: &Path, tree: &BTreeMap<String, Entry>) -> String {
    git(repo, &["rm", "-rq", "--ignore-unmatch", "."]);
    for (path, entry) in tree.iter().filter(|(path, _)| {
        !path
            .split_once('/')
            .is_some_and(|(folder, _)| tree.contains_key(folder))
    }) {
        let path = repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match entry {
            Entry::Link(target) => symlink(target, path).unwrap(),
            Entry::File(bytes, executable) => {
                write(&path, bytes);
                fs::set_permissions(
                    path,
                    fs::Permissions::from_mode(if *executable { 0o755 } else { 0o644 }),
                )
                .unwrap();
            }
        }
    }
    commit_all(repo)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 300, ..ProptestConfig::with_cases(100) })]

    #[test]
    fn gits_diff_of_any_two_trees_gives_the_second(
        a in tree(),
        b in tree(),
        option in prop::sample::select(vec!["--no-renames", "-M30%", "--find-copies-harder", "-U0", "-U1", "--no-prefix"]),
    ) {
        let folder = TempDir::new().unwrap();
        let repo = folder.path();
        git(repo, &["init", "--quiet"]);
        let (a, b) = (commit(repo, &a), commit(repo, &b));
        let patch = git(repo, &["diff", "--binary", option, &a, &b]);
        let checked = check(repo, &a, &patch);
        let shown = String::from_utf8_lossy(&patch);
        prop_assert_eq!(&checked["tree"], &git_line(repo, &["rev-parse", "HEAD^{tree}"]), "{} {}", checked, shown);
        prop_assert!(option == "--no-prefix" || checked["repairs"] == serde_json::json!([]), "{} {}", checked, shown);
    }
}
