//! Mistakes are refused with their cause before anything is launched or stored.

use crate::support::*;

fn project() -> Project {
    let project = Project::new(LATENCY);
    project.set_patches(&[project.steps(10)]);
    project
}

#[test]
fn a_bad_task_is_refused() {
    for (from, to, cause) in [
        (
            "timeout_s",
            "timeout",
            "unknown key `timeout` (did you mean `timeout_s`?)",
        ),
        (
            "gpus = 0",
            "gpus = = 0",
            "task.toml is not a valid task: line 5",
        ),
        (
            "'main~1'",
            "'0123456789012345678901234567890123456789'",
            "has no commit `0123456789",
        ),
        ("'main'", "'mian'", "has no commit `mian`"),
        ("'repo'", "'absent'", "cannot read the repository"),
        ("gpus = 0", "gpus = 99", "the task needs 99 GPU(s)"),
        (
            "id = 'tiny'",
            "id = 'other'",
            "none of the patches is for the task `other`; they are for `tiny`",
        ),
    ] {
        let project = project();
        project.edit_task(from, to).run().assert_refused(cause);
        assert!(project.rows().is_empty());
    }
}

#[test]
fn a_bad_list_of_patches_is_refused_by_its_line() {
    let project = project();
    let good = std::fs::read_to_string(project.path("patches.jsonl")).unwrap();
    for (contents, cause) in [
        (
            format!("{good}{{\"item_id\": "),
            "line 2: its JSON is cut short",
        ),
        (String::new(), "it is empty"),
    ] {
        write(&project.path("patches.jsonl"), contents);
        project.run().assert_refused(cause);
    }
    std::fs::remove_file(project.path("patches.jsonl")).unwrap();
    project
        .run()
        .assert_refused("cannot read patches.jsonl: No such file");
    assert!(project.rows().is_empty());
}

#[test]
fn an_unknown_agent_is_refused() {
    Ran::from(project().run_command().args(["--agent", "b"]))
        .assert_refused("by the agent asked for");
}

#[test]
fn an_image_is_refused_with_the_executor_that_would_use_it() {
    let ran = Ran::from(project().run_command().args(["--image", "python:3"]));
    assert!(ran.stderr.contains("--executor docker"), "{}", ran.stderr);
    ran.assert_refused("the process executor uses no image");
}

#[test]
fn the_database_is_refused_as_an_output() {
    let project = project();
    project.evaluate(&[String::new()]);
    let ran = project.evalk(&["export", "--output", "home/evalk.db"]);
    let remedy = "it is evalk's own database, so name another file";
    assert!(ran.exits(1).stderr.contains(remedy));
    assert_eq!(project.rows().len(), 1);
}

fn without_docker(project: &Project, arguments: &[&str]) -> Ran {
    let nowhere = format!("unix://{}", project.path("no.sock").display());
    Ran::from(project.command(arguments).env("DOCKER_HOST", nowhere))
}

#[test]
fn a_missing_engine_is_refused_and_found_by_the_doctor() {
    let project = project();
    let run = ["run", "--task", "task.toml", "--patches", "patches.jsonl"];
    without_docker(&project, &run).assert_refused("no Docker engine answers");

    let doctor = without_docker(&project, &["doctor"]).exits(1);
    assert!(doctor.stdout.contains("remedy: start Docker"));
    let doctor = without_docker(&project, &["doctor", "--executor", "process", "--json"]);
    assert_eq!(doctor.json()["ready"], true);
}

/// Removes the database afterwards.
#[track_caller]
fn assert_database_is_refused_and_unchanged(project: &Project, cause: &str) {
    let path = project.path("home/evalk.db");
    let before = std::fs::read(&path).unwrap();
    project.run().assert_refused(cause);
    assert!(std::fs::read(&path).unwrap() == before);
    std::fs::remove_file(&path).unwrap();
}

#[test]
fn a_database_that_is_not_ours_is_left_untouched() {
    let project = project();
    let notes = "These are my notes, and not a database at all.";
    write(&project.path("home/evalk.db"), notes);
    assert_database_is_refused_and_unchanged(&project, "file is not a database");

    project.sql("CREATE TABLE other (x)");
    assert_database_is_refused_and_unchanged(&project, "belongs to another program");

    project.evaluate(&[String::new()]);
    project.sql("INSERT INTO _sqlx_migrations VALUES (9999, 'later', '2030-01-01', 1, x'00', 0)");
    assert_database_is_refused_and_unchanged(&project, "written by a newer evalk");
}

#[test]
fn a_file_past_its_limit_is_refused_without_being_read() {
    let project = project();
    std::fs::File::create(project.path("huge"))
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    write(
        &project.path("deep"),
        format!("a = {}", "[".repeat(100_000)),
    );
    for (arguments, problem) in [
        ("tasks check ./huge", "the limit of 1 MiB"),
        ("sweep huge", "the limit of 1 MiB"),
        ("study run huge", "the limit of 1 MiB"),
        ("patch check --repo repo huge", "the limit of 64 MiB"),
        ("parse --kind serving huge", "the limit of 256 MiB"),
        ("import huge", "the limit of 512 MiB"),
        (
            "run --task task.toml --patches huge --dry-run",
            "the limit of 2048 MiB",
        ),
        ("tasks check ./deep", "recurs"),
    ] {
        let mut capped = std::process::Command::new("sh");
        capped.args([
            "-c",
            &format!("ulimit -d 200000; ulimit -t 20; exec \"$0\" --home home {arguments}"),
            env!("CARGO_BIN_EXE_evalk"),
        ]);
        Ran::from(capped.current_dir(project.path(""))).assert_refused(problem);
    }
}
