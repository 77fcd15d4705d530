//! Tests of each repair and each refusal, on small patches.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Repair::*;
use super::*;

const HEAD: &str = "diff --git a/f.py b/f.py\n--- a/f.py\n+++ b/f.py\n";
const HUNK: &str = "@@ -2,4 +2,4 @@\n two\n\n-four\n+FOUR\n five\n";
const OLD: &str = "one\ntwo\n\nfour\nfive\nsix\n";
const NEW: &str = "one\ntwo\n\nFOUR\nfive\nsix\n";

/// The patch from `OLD` to `NEW` with nothing to repair. `HUNK` lacks the space of its blank line.
fn clean() -> String {
    format!("{HEAD}{}", HUNK.replace("\n\n", "\n \n"))
}

fn tree(files: &[(&str, &str)]) -> Changes {
    let mut tree = Changes::new();
    for (path, text) in files {
        let file = File {
            mode: MODE_FILE,
            contents: text.as_bytes().into(),
        };
        tree.insert(path.into(), Some(file));
    }
    tree
}

fn crlf(text: &str) -> String {
    text.replace('\n', "\r\n")
}

#[track_caller]
fn assert_gives(old: &str, patch: &str, new: &str, repairs: &[Repair]) {
    let expected = Applied {
        changes: tree(&[("f.py", new)]),
        repairs: repairs.iter().copied().collect(),
    };
    assert_eq!(
        apply(patch.as_bytes(), &tree(&[("f.py", old)])),
        Ok(expected),
        "{patch}"
    );
}

#[track_caller]
fn assert_refused(old: &str, patch: &str, why: &str) {
    let refusal = apply(patch.as_bytes(), &tree(&[("f.py", old)]))
        .unwrap_err()
        .0;
    assert!(refusal.contains(why), "{refusal}");
}

#[test]
fn each_repair_is_made_and_recorded_alone() {
    let clean = clean();
    let mail = format!(
        "From {} Mon Sep 17 00:00:00 2001\nSubject: x\n\n- why\n---\n f.py | 2 +-\n\n",
        "a".repeat(40)
    );
    assert_gives(OLD, &clean, NEW, &[]);
    for (patch, repair) in [
        (format!("\u{feff}{clean}"), ByteOrderMark),
        (
            format!("Here:\n```diff\n{clean}```\n+1 from me\n"),
            SurroundingText,
        ),
        (
            format!("{clean}\n- made it faster\n  and shorter\n"),
            SurroundingText,
        ),
        (format!("{mail}{clean}-- \n2.47.3\n\n"), MailHeaders),
        (clean.replace('\n', "\r\n"), CrlfPatch),
        (clean.trim_end().into(), FinalNewline),
        (format!("{HEAD}{HUNK}"), BlankContext),
        (clean.replace("-2,4 +2,4", "-2,9 +2,9"), HunkCounts),
        (clean.replace("-2,4 +2,4", "-2,2 +2,2"), HunkCounts),
        (clean.replace("-2,4 +2,4", "-70,4 +70,4"), LineNumbers),
        (clean.replace("a/", "").replace("b/", ""), PathPrefixes),
        (
            clean.replace(HEAD, "--- old/f.py\t2026-01-01\n+++ new/f.py\t2026-01-02\n"),
            PathPrefixes,
        ),
        (
            format!(
                "{clean}diff --git a/x b/x\nnew file mode 100644\n\
                 Binary files /dev/null and b/x differ\n"
            ),
            BinaryStub,
        ),
        (
            format!(
                "diff --git a/model_patch.diff b/model_patch.diff\n\
                 new file mode 100644\n{clean}"
            ),
            StrayPatchFile,
        ),
    ] {
        assert_gives(OLD, &patch, NEW, &[repair]);
    }
    assert_gives(
        OLD,
        &clean.replace("-2,4 +2,4", "..."),
        NEW,
        &[HunkCounts, LineNumbers],
    );
}

#[test]
fn a_file_keeps_its_own_line_endings() {
    let exact = format!("{HEAD}{}", crlf(&clean()[HEAD.len()..]));
    assert_gives(&crlf(OLD), &exact, &crlf(NEW), &[]);
    assert_gives(&crlf(OLD), &clean(), &crlf(NEW), &[LineEndings]);
    assert_gives(
        &crlf(OLD),
        &crlf(&clean()),
        &crlf(NEW),
        &[CrlfPatch, LineEndings],
    );
    assert_gives(OLD, &exact, NEW, &[LineEndings]);
    assert_gives(
        "a",
        &format!("{HEAD}@@ -1 +1,2 @@\n a\n+b\n"),
        "a\nb\n",
        &[FinalNewline],
    );
}

#[test]
fn content_that_looks_like_a_header_is_content() {
    let patch = format!("{HEAD}@@ -1 +1 @@\n--- a\n+++ b\n@@ -3 +3 @@\n-- \n+c\n");
    assert_gives("-- a\nx\n- \n", &patch, "++ b\nx\nc\n", &[]);
}

#[test]
fn a_series_of_mails_builds_on_itself() {
    let from = format!("From {} Mon Sep 17 00:00:00 2001\n", "b".repeat(40));
    let rename =
        "diff --git a/f.py b/g.py\nsimilarity index 100%\nrename from f.py\nrename to g.py\n";
    let applied = apply(
        format!("{from}{}{from}{rename}", clean()).as_bytes(),
        &tree(&[("f.py", OLD)]),
    )
    .unwrap();
    let mut expected = tree(&[("g.py", NEW)]);
    expected.insert("f.py".into(), None);
    assert_eq!(applied.changes, expected);
}

#[test]
fn whatever_needs_a_guess_is_refused_by_file_and_hunk() {
    let clean = clean();
    assert_refused(
        NEW,
        &clean,
        "f.py: hunk 1: it is reversed, or already applied",
    );
    assert_refused(
        "a\nb\n",
        &format!("{HEAD}@@ -1 +1,2 @@\n a\n+b\n"),
        "already applied",
    );
    assert_refused(
        "b\na\n",
        &format!("{HEAD}@@ -1 +1,2 @@\n+b\n a\n"),
        "already applied",
    );
    assert_refused(
        OLD,
        &clean.replace(" two", " 2"),
        "hunk 1: its context does not match: it expects `2`, and line 2 is `two`",
    );
    assert_refused(OLD, &clean.replace(" two", " two "), "does not match");
    assert_refused(
        OLD,
        &format!("{clean}@@ -9 +9 @@\n-nine\n+9\n"),
        "f.py: hunk 2",
    );
    assert_refused(OLD, &format!("{clean}@@ -4 +4 @@\n-four\n+4\n"), "overlaps");
    assert_refused(
        "x\nx\n",
        &format!("{HEAD}@@ -7 +7 @@\n-x\n+y\n"),
        "more than one other place",
    );
    assert_refused(OLD, &clean[..clean.find("+FOUR").unwrap()], "cut short");
    assert_refused(
        OLD,
        &format!("{HEAD}@@ -1,6 +1,6 @@\n-one\n+1\ntwo\n \n-four\n+4\n"),
        "lies outside any hunk",
    );
    assert_refused(OLD, HEAD, "a header but no hunk");
    assert_refused(OLD, HUNK, "no file header");
    assert_refused(OLD, "I could not find a way.", "no unified diff");
    assert_refused(
        OLD,
        &clean.replace("f.py", "g.py"),
        "g.py: there is no such file",
    );
    assert_refused(
        OLD,
        "--- /dev/null\n+++ b/f.py\n@@ -0,0 +1 @@\n+x\n",
        "it exists",
    );
    assert_refused(
        OLD,
        "--- a/f.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n",
        "not all of its lines",
    );
    assert_refused(
        OLD,
        "diff --git a/m b/m\nnew file mode 160000\n",
        "only files and symbolic links",
    );
}

#[test]
fn no_path_leaves_the_tree_or_enters_git() {
    for (path, why) in [
        ("b/../x", "leaves the tree"),
        ("../x", "leaves the tree"),
        ("/etc/x", "leaves the tree"),
        ("\"b/\\056\\056/x\"", "leaves the tree"),
        ("b/.git/hooks/x", "enters .git"),
        ("b/sub/.GIT/config", "enters .git"),
        ("\"b/a\\000b\"", "no file can have this name"),
    ] {
        assert_refused(
            OLD,
            &format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+x\n"),
            why,
        );
    }
    assert_refused(
        OLD,
        "diff --git a/f.py b/x\nrename from f.py\nrename to ../x\n",
        "leaves the tree",
    );
}

#[test]
fn a_blank_patch_changes_nothing() {
    assert_eq!(apply(b" \n\r\n", &tree(&[])), Ok(Applied::default()));
}

/// Where to edit a patch, how many bytes to remove there, and what to put in their place.
fn edit() -> impl Strategy<Value = (usize, usize, String)> {
    (0..100usize, 0..4usize, "[-+@ \\\\\r\n0-9,\"/]{0,4}|9{21}")
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_mangled_patch_never_panics(edits in prop::collection::vec(edit(), 0..5)) {
        let mut patch = clean().into_bytes();
        for (at, removed, text) in edits {
            let start = at.min(patch.len());
            let end = (at + removed).min(patch.len());
            patch.splice(start..end, text.bytes());
        }
        if let Err(refusal) = apply(&patch, &tree(&[("f.py", OLD)])) {
            prop_assert!(!refusal.0.is_empty());
        }
    }
}
