//! `evalk patch check` against `git apply --cached` with `git write-tree`, in turns, on a repository of 5,000 files.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const FILES: usize = 5000;
const CHANGED_EVERY: usize = 500;
const TURNS: usize = 41;
const TARGET: f64 = 2.0;

fn run(repo: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program)
        .args(arguments)
        .current_dir(repo)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let repo = folder.path();
    let git = |arguments: &[&str]| {
        run(
            repo,
            "git",
            &[
                &["-c", "user.name=b", "-c", "user.email=b@localhost"],
                arguments,
            ]
            .concat(),
        )
    };
    let write = |file: usize, middle: &str| {
        let path = repo.join(format!(
            "package{}/part{}/module{file}.py",
            file % 20,
            file % 13
        ));
        let lines: String = (0..100)
            .map(|line| format!("value_{line} = {file}\n"))
            .collect();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(
            path,
            format!("{lines}{middle}{}", lines.replace("value", "other")),
        )
        .unwrap();
    };
    (0..FILES).for_each(|file| write(file, ""));
    for arguments in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "base"],
        &["gc", "-q"],
    ] {
        git(arguments);
    }
    (0..FILES)
        .step_by(CHANGED_EVERY)
        .for_each(|file| write(file, "faster = True\n"));
    fs::write(repo.join(".git/patch"), git(&["diff"])).unwrap();

    let (mut ours, mut gits) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        git(&["read-tree", "HEAD"]);
        let started = Instant::now();
        git(&["apply", "--cached", ".git/patch"]);
        let tree = git(&["write-tree"]);
        gits.push(started.elapsed());
        let started = Instant::now();
        let checked = run(
            repo,
            env!("CARGO_BIN_EXE_evalk"),
            &["patch", "check", "--repo", ".", ".git/patch"],
        );
        ours.push(started.elapsed());
        assert!(checked.contains(tree.trim()));
    }
    let median = |mut times: Vec<Duration>| *times.select_nth_unstable(TURNS / 2).1;
    let (ours, gits) = (median(ours), median(gits));
    let ratio = ours.div_duration_f64(gits);
    println!("evalk {ours:.1?}, git {gits:.1?}: {ratio:.2}x (target: under {TARGET}x)");
    assert!(ratio < TARGET);
}
