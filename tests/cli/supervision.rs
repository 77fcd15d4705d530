//! Time limits, strays, floods and interruptions.

use std::process::{Child, Stdio};

use crate::support::*;

/// Python that starts a process outside the launch's group, with a command line of its own, and
/// then ignores SIGTERM.
fn stubborn(marker: &str) -> String {
    format!(
        "import signal, subprocess, sys, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n\
         subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600) # {marker}'], start_new_session=True)\n"
    )
}

#[test]
fn the_limit_holds_against_a_process_that_ignores_sigterm_and_its_log_is_kept() {
    let marker = marker("limit");
    for project in Project::under_both_executors(LATENCY) {
        project.edit_task("timeout_s = 120", "timeout_s = 8");
        let rows = project.evaluate(&[project.append(
            CORE,
            &(stubborn(&marker) + "print('so far')\ntime.sleep(600)"),
        )]);
        assert_eq!(outcomes(&rows), ["benchmark_failed timeout"]);
        assert_eq!(
            rows[0]["error"],
            "the benchmark did not finish within the limit of 8 s; its last line is `so far`"
        );
        assert!(!is_running(&marker));
    }
}

#[test]
fn a_server_that_never_gets_ready_or_never_answers_times_out() {
    let project = Project::new(SERVING);
    project.edit_task("timeout_s = 120", "timeout_s = 8");
    let unhealthy = project.diff(|repo| {
        let path = repo.join("engine/server.py");
        write(
            &path,
            std::fs::read_to_string(&path)
                .unwrap()
                .replace("200", "503"),
        );
    });
    let rows = project.evaluate(&[
        unhealthy,
        project.append(
            CORE,
            "def generate(count):\n    import time; time.sleep(600)",
        ),
    ]);
    assert_eq!(outcomes(&rows), ["benchmark_failed timeout"; 2]);
    assert!(
        rows[0]["error"]
            .as_str()
            .unwrap()
            .starts_with("the server was not ready within the limit of 8 s")
    );
}

#[test]
fn a_servers_strays_end_with_a_good_launch() {
    let marker = marker("strays");
    let project = Project::new(SERVING);
    assert_eq!(
        outcomes(&project.evaluate(&[project.append(CORE, &stubborn(&marker))])),
        ["fail not_faster"]
    );
    assert!(!is_running(&marker));
}

#[test]
fn a_flood_of_output_is_cut_in_the_middle_and_still_read() {
    let project = Project::new(LATENCY);
    let flood = "import os\nif os.environ['EVALK_ROUND'] == '0':\n    for _ in range(40):\n        print('x' * 2**20)";
    assert_eq!(
        outcomes(&project.evaluate(&[project.append(CORE, flood)])),
        ["fail not_faster"]
    );
    let log = project.evalk(&["logs", "--sample", "0"]).exits(0).stdout;
    assert!(log.contains("bytes omitted]") && log.len() < 17 << 20);
}

/// Starts a run whose second sample hangs, and returns once it does.
fn hanging_run(project: &Project, marker: &str) -> Child {
    project.set_patches(&[
        String::new(),
        project.append(CORE, &(stubborn(marker) + "time.sleep(600)")),
    ]);
    let child = project
        .run_command()
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the sample runs", || is_running(marker));
    child
}

#[test]
fn ctrl_c_ends_everything_and_keeps_what_was_finished() {
    let marker = marker("interrupt");
    for project in Project::under_both_executors(SERVING) {
        let mut evalk = hanging_run(&project, &marker);
        interrupt(&evalk);
        assert_eq!(evalk.wait().unwrap().code(), Some(130));
        assert!(!is_running(&marker));
        assert_eq!(outcomes(&project.rows()), ["empty_patch no_change"]);
        assert_eq!(
            std::fs::read_dir(project.path("home/work"))
                .unwrap()
                .count(),
            0
        );
    }
}

#[test]
fn nothing_outlives_a_killed_evalk() {
    let marker = marker("kill");
    for project in Project::under_both_executors(SERVING) {
        let mut evalk = hanging_run(&project, &marker);
        evalk.kill().unwrap();
        evalk.wait().unwrap();
        wait_until("the sample has ended", || !is_running(&marker));
        assert_eq!(project.rows().len(), 1);
    }
}
