//! Times `evalk patch check` against `git apply --cached` followed by `git write-tree`.
//!
//! The two take turns on a repository of 5,000 files, with a patch that changes ten of them.
//!
//! libgit2 parses every root certificate as it starts. To show that cost, evalk is also timed with
//! none to parse.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const FILES: usize = 5000;
/// The patch changes one file in this many.
const CHANGED_EVERY: usize = 500;
const TURNS: usize = 41;
/// evalk must take less than this many times as long as git.
const TARGET: f64 = 2.0;
/// Where the patch is kept, so that it is no part of the tree.
const PATCH: &str = ".git/patch";

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let repo = folder.path();
    create_repository(repo);
    create_patch(repo);

    let mut git_times = Vec::new();
    let mut evalk_times = Vec::new();
    let mut times_without_certificates = Vec::new();
    for _ in 0..TURNS {
        git(repo, &["read-tree", "HEAD"]);

        let started = Instant::now();
        git(repo, &["apply", "--cached", PATCH]);
        let tree = git(repo, &["write-tree"]);
        git_times.push(started.elapsed());

        let started = Instant::now();
        let report = stdout_of(&mut patch_check(repo));
        evalk_times.push(started.elapsed());
        assert!(report.contains(tree.trim()));

        let started = Instant::now();
        stdout_of(patch_check(repo).env("SSL_CERT_FILE", "/dev/null"));
        times_without_certificates.push(started.elapsed());
    }

    let git_time = median(git_times);
    let evalk_time = median(evalk_times);
    let ratio = evalk_time.div_duration_f64(git_time);
    println!("evalk {evalk_time:.1?}, git {git_time:.1?}: {ratio:.2}x (target: under {TARGET}x)");
    let bare_ratio = median(times_without_certificates).div_duration_f64(git_time);
    println!("with no root certificates: {bare_ratio:.2}x");
    assert!(ratio < TARGET);
}

fn create_repository(repo: &Path) {
    for number in 0..FILES {
        write_module(repo, number, "");
    }
    git(repo, &["init", "-q"]);
    git(repo, &["add", "."]);
    git(repo, &["commit", "-qm", "base"]);
    git(repo, &["gc", "-q"]);
}

fn create_patch(repo: &Path) {
    for number in (0..FILES).step_by(CHANGED_EVERY) {
        write_module(repo, number, "faster = True\n");
    }
    fs::write(repo.join(PATCH), git(repo, &["diff"])).unwrap();
}

/// Writes a Python file of 200 lines, with `middle` between its halves.
fn write_module(repo: &Path, number: usize, middle: &str) {
    let folder = repo.join(format!("package{}/part{}", number % 20, number % 13));
    fs::create_dir_all(&folder).unwrap();

    let first_half: String = (0..100)
        .map(|line| format!("value_{line} = {number}\n"))
        .collect();
    let second_half = first_half.replace("value", "other");
    let source = format!("{first_half}{middle}{second_half}");
    fs::write(folder.join(format!("module{number}.py")), source).unwrap();
}

fn git(repo: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=b", "-c", "user.email=b@localhost"]);
    stdout_of(command.args(arguments).current_dir(repo))
}

fn patch_check(repo: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_evalk"));
    command.args(["patch", "check", "--repo", ".", PATCH]);
    command.current_dir(repo);
    command
}

fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    String::from_utf8(output.stdout).unwrap()
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
