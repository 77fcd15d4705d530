//! An error's hint is something to type or to do about its own cause.

use crate::support::{Hub, LATENCY, Project, Ran, write};

#[track_caller]
fn assert_hint(ran: Ran, words: &str) {
    let hint = ran.stderr.lines().find(|line| line.starts_with("hint: "));
    assert!(
        hint.is_some_and(|hint| hint.contains(words)),
        "{}",
        ran.stderr
    );
}

fn project_with_a_patch() -> Project {
    let project = Project::new(LATENCY);
    project.set_patches(&[project.steps(10)]);
    project
}

#[test]
fn each_way_that_a_file_cannot_be_read_has_its_own_hint() {
    let project = Project::new(LATENCY);
    write(&project.path("latin.toml"), b"id = 'caf\xe9'\n");
    assert_hint(
        project.evalk(&["tasks", "show", "absent.toml"]),
        "correct the path",
    );
    assert_hint(
        project.evalk(&["tasks", "show", "latin.toml"]),
        "save it as UTF-8",
    );
    assert_hint(
        project.evalk(&["parse", "--kind", "latency", "repo"]),
        "name one of the files in this folder",
    );
}

#[test]
fn each_way_that_a_file_cannot_be_written_has_its_own_hint() {
    let project = Project::new(LATENCY);
    project.evaluate(&[String::new()]);
    for (output, words) in [
        ("absent/rows.csv", "mkdir -p"),
        ("repo", "add a file's name"),
        ("/dev/full", "free some disk space"),
    ] {
        let ran = project.evalk(&["export", "--format", "csv", "--output", output]);
        assert_hint(ran, words);
    }
}

#[test]
fn a_hub_that_lacks_the_patches_is_told_from_one_that_does_not_answer() {
    let project = Project::new(LATENCY);
    let mut hub = Hub::start();
    let import = || project.command(&["import", "hf://datasets/acme/absent"]);
    assert_hint(Ran::from(hub.serve(&mut import())), "correct the address");
    hub.stop();
    assert_hint(Ran::from(hub.serve(&mut import())), "network");
}

#[test]
fn a_damaged_database_is_told_from_a_full_disk() {
    let project = Project::new(LATENCY);
    project.evaluate(&[String::new()]);
    let page_size = project.sql("PRAGMA page_size")[0][0].as_u64().unwrap() as usize;
    let query = "SELECT rootpage FROM sqlite_schema WHERE name = 'samples'";
    let page = project.sql(query)[0][0].as_u64().unwrap() as usize;
    let mut bytes = std::fs::read(project.path("home/evalk.db")).unwrap();
    bytes[(page - 1) * page_size..page * page_size].fill(0xff);
    write(&project.path("home/evalk.db"), bytes);
    assert_hint(project.evalk(&["report"]).exits(1), "restore evalk.db");
}

#[test]
fn a_gated_model_asks_for_a_token_and_not_for_logs_that_do_not_exist() {
    let project = project_with_a_patch();
    project.edit_task("[env]", "models = ['acme/gated']\n[env]");
    let hub = Hub::start();
    write(&hub.path("models/acme/gated/config.json"), "{}");
    let validate = project.command(&["validate", "--task", "task.toml", "--executor", "process"]);
    for mut command in [project.run_command(), project.sweep(&[]), validate] {
        assert_hint(Ran::from(hub.serve(&mut command)).exits(1), "set HF_TOKEN");
    }
}

#[test]
fn a_parent_that_runs_out_of_time_points_to_the_limit() {
    let project = project_with_a_patch();
    project.edit_task("timeout_s = 120", "timeout_s = 1");
    project.edit_task(
        "python3 bench/latency.py",
        "sleep 60; python3 bench/latency.py",
    );
    assert_hint(project.run().exits(1), "timeout_s");
}

#[test]
fn the_command_that_a_hint_names_shows_the_output() {
    let project = project_with_a_patch();
    project.edit_task(
        "python3 bench/latency.py",
        "echo tell$((6 * 7))tale; exit 3",
    );
    let validate = project.command(&["validate", "--task", "task.toml", "--executor", "process"]);
    for mut command in [validate, project.run_command()] {
        let stderr = Ran::from(&mut command).exits(1).stderr;
        let (_, hint) = stderr.split_once("hint: ").unwrap();
        let named: Vec<&str> = hint.split('`').nth(1).unwrap().split(' ').collect();
        let shown = project.evalk(&named[1..]).exits(0).stdout;
        assert!(shown.contains("tell42tale"), "{named:?}: {shown}");
    }
}
