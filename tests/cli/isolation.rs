//! The process executor in a pod: Landlock, the limit of memory, and a runner that is killed.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::*;

/// Tries to read each path in `$TRY`, to write beside the first, and to see other arms.
const TRY_PATHS: &str = "\
import os, tempfile
def attempt(action):
    try:
        action()
        return 'yes'
    except PermissionError:
        return 'no'
paths = os.environ['TRY'].split(':')
print('read', *[attempt(lambda: os.close(os.open(path, os.O_RDONLY))) for path in paths])
print('wrote', attempt(lambda: open(paths[0] + '.new', 'w')), attempt(lambda: open('own', 'w')), attempt(tempfile.TemporaryFile))
print('others', attempt(lambda: os.listdir('../..')))";

fn has_landlock() -> bool {
    let version = "import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 2)";
    let found = Ran::from(Command::new("python3").args(["-c", version])).code == Some(0);
    if !found {
        say_skipped("this kernel has no Landlock");
    }
    found
}

/// Returns the log of a patch that tries the database, the mirrors, the token and a data file.
fn try_paths(project: &Project) -> String {
    write(&project.path("hub/token"), "hf_secret");
    write(&project.path("home/data/set.txt"), "data");
    project.set_patches(&[project.append(CORE, TRY_PATHS)]);
    let paths = [
        "home/evalk.db",
        "home/repos",
        "hub/token",
        "home/data/set.txt",
    ];
    let paths = paths.map(|name| project.path(name));

    let mut run = project.run_command();
    run.env("TRY", std::env::join_paths(paths).unwrap());
    Ran::from(run.env("HF_HOME", project.path("hub"))).exits(0);
    project.evalk(&["logs", "--sample", "0"]).stdout
}

#[test]
fn a_task_that_asks_for_isolation_reaches_only_what_it_needs() {
    if !has_landlock() {
        return;
    }
    let project = Project::new(&format!("{LATENCY}isolate = true\n"));
    let log = try_paths(&project);
    assert!(
        log.contains("read no no no yes\nwrote no yes yes\nothers no\n"),
        "{log}"
    );
    assert_eq!(project.rows()[0]["isolation"], "landlock");
}

#[test]
fn any_other_task_keeps_the_users_files() {
    let project = Project::new(LATENCY);
    let log = try_paths(&project);
    assert!(
        log.contains("read yes yes yes yes\nwrote yes yes yes\nothers yes\n"),
        "{log}"
    );
    assert_eq!(project.rows()[0]["isolation"], "none");
}

#[test]
fn a_launch_that_outgrows_its_memory_is_killed_and_shared_pages_count_once() {
    let project = Project::new(LATENCY);
    let hold = "import os, time\nheld = b'x' * (100 << 20)\n";
    let shared = "for _ in range(3):\n    if not os.fork():\n        time.sleep(0.5)\n        os._exit(0)\n\
                  os.wait()\nSTEPS = 10";
    project.set_patches(&[
        project.append(CORE, &format!("{hold}more = held * 3\ntime.sleep(600)")),
        project.append(CORE, &format!("{hold}{shared}")),
    ]);
    Ran::from(project.run_command().args(["--memory", "200MB"])).exits(0);
    assert_eq!(
        outcomes(&project.rows()),
        ["benchmark_failed oom", "pass reaches_human"]
    );
}

/// Runs a patch that starts a process which outlives it, and kills its own nearest `ancestors`.
fn assert_nothing_outlives(ancestors: &str, new_session: &str) {
    let project = Project::new(LATENCY);
    let marker = marker(&format!("killed-{}", ancestors.len()));
    let code = format!(
        "import os, subprocess, sys, time\n\
         def parent(pid):\n    return int(open(f'/proc/{{pid}}/stat').read().rsplit(')')[-1].split()[1])\n\
         runner = os.getppid()\n\
         while b'evalk-runner' not in open(f'/proc/{{runner}}/cmdline', 'rb').read():\n    runner = parent(runner)\n\
         keeper = parent(runner)\n\
         subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600) # {marker}'], start_new_session={new_session})\n\
         for pid in [{ancestors}]:\n    os.kill(pid, 19)\n\
         for pid in [{ancestors}]:\n    os.kill(pid, 9)\n\
         time.sleep(600)"
    );
    project.set_patches(&[project.append(CORE, &code)]).run();
    assert_eq!(project.rows()[0]["cause"], "runner_lost");
    assert!(!is_running(&marker));
}

#[test]
fn nothing_outlives_a_killed_runner() {
    assert_nothing_outlives("runner", "True");
}

#[test]
fn nothing_in_its_session_outlives_a_runner_that_is_killed_with_its_keeper() {
    assert_nothing_outlives("keeper, runner", "False");
}

#[test]
fn what_the_arms_will_lack_is_said_beforehand() {
    let project = Project::new(&format!("[image]\nsetup = ['false']\n{LATENCY}"));
    let repo = project.path("repo");
    let library = repo.join("library");
    fs::create_dir(&library).unwrap();
    git(&library, &["init", "--quiet"]);
    commit_all(&library);
    project.add_files(&[
        (".gitattributes", "*.bin filter=lfs\n"),
        (
            "weights.bin",
            "version https://git-lfs.github.com/spec/v1\n",
        ),
    ]);

    let stderr = project
        .set_patches(&[project.steps(10)])
        .run()
        .exits(0)
        .stderr;
    for warning in [
        "no arm gets the tree's submodules (library)",
        "Git LFS files stay pointers in every arm (weights.bin)",
        "runs no Dockerfile and no `setup` command",
    ] {
        assert!(stderr.contains(warning), "{stderr}");
    }
}

#[test]
fn a_server_that_shares_one_core_with_its_client_is_flagged() {
    let project = Project::new(SERVING);
    project.set_patches(&[project.steps(10)]);
    let cores = std::thread::available_parallelism().unwrap().to_string();
    let mut run = project.run_command();
    Ran::from(run.args(["--spare-cores", "0", "--slots", &cores])).exits(0);
    let flags = json!([
        "unchecked",
        "not_isolated",
        "shared_core",
        "timed_unchecked",
        "unseeded"
    ]);
    assert_eq!(project.rows()[0]["flags"], flags);
}
