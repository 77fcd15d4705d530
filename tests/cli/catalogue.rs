//! The built-in tasks, with no network, GPU or Docker.

use serde_json::json;

use crate::support::*;

#[test]
fn a_dry_run_prints_all_that_would_happen() {
    let project = Project::new(LATENCY);
    let patches = fixture("parquet");
    let mut command = project.command(&[
        "run",
        "--task",
        "vllm_core-0004",
        "--samples",
        "8",
        "--dry-run",
        "--patches",
    ]);
    let ran = Ran::from(command.arg(patches).env("DOCKER_HOST", "unix:///nowhere")).exits(0);
    insta::assert_snapshot!(ran.stdout);
    assert!(!project.path("home/evalk.db").exists());
}

#[test]
fn every_task_has_a_dry_run_and_a_published_variant() {
    let project = Project::new(LATENCY);
    let tasks = project.evalk(&["tasks", "list", "--json"]).json();
    let mut published = String::new();
    for task in tasks.as_array().unwrap() {
        let row = json!({"human_commit": task["human_commit"], "sample_index": 0, "agent_name": "a", "model_patch": "x"});
        write(&project.path("one.jsonl"), row.to_string());
        let id = task["id"].as_str().unwrap();
        let preview = project
            .evalk(&[
                "run",
                "--dry-run",
                "--json",
                "--patches",
                "one.jsonl",
                "--workload",
                "published",
                "--task",
                id,
            ])
            .json();
        assert_eq!(
            preview["launches"],
            json!({"arms": 3, "untimed": 3, "timed_if_clear": 6, "timed_at_limit": 18})
        );
        let commands = [
            &preview["task"]["server"]["command"],
            &preview["task"]["workload"][0]["command"],
        ];
        published.extend(
            commands
                .iter()
                .filter_map(|command| Some(format!("{id}: {}\n", command.as_str()?))),
        );
    }
    insta::assert_snapshot!(published);
    assert!(
        project
            .evalk(&["tasks", "list"])
            .stdout
            .contains("33 published commands never reach")
    );
    assert!(
        !project
            .evalk(&["tasks", "check"])
            .exits(0)
            .stdout
            .contains("warning")
    );
}

#[test]
fn a_local_dry_run_tries_the_patches() {
    let project = Project::new(LATENCY);
    project.set_patches(&[
        project.steps(1),
        project.steps(1),
        project.append(CORE, "def f(:"),
        "prose".into(),
    ]);
    let preview = Ran::from(project.run_command().args(["--dry-run", "--json"])).json();
    let statuses: Vec<_> = preview["samples"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sample| &sample["status"])
        .collect();
    assert_eq!(
        json!(statuses),
        json!([null, null, "benchmark_failed", "patch_failed"])
    );
    assert_eq!(preview["launches"]["arms"], 3);
}

#[test]
fn check_finds_mistakes_and_weaknesses() {
    let project = Project::new(LATENCY);
    project.edit_task("bench/**", "other");
    let warnings = project
        .evalk(&["tasks", "check", "task.toml"])
        .exits(0)
        .stdout;
    assert!(
        warnings.contains("no [check]") && warnings.contains("bench/latency.py is not `protected`"),
        "{warnings}"
    );
    project
        .edit_task("'main'", "'gone'")
        .evalk(&["tasks", "check", "task.toml"])
        .assert_refused("has no commit `gone`");
}

#[test]
fn the_doctor_names_all_that_a_task_lacks_with_a_remedy() {
    let project = Project::new(LATENCY);
    let mut command = project.command(&["doctor", "--task", "vllm-310aca88", "--json"]);
    let ran = Ran::from(
        command
            .env("DOCKER_HOST", "unix:///nowhere")
            .env("CUDA_VISIBLE_DEVICES", "")
            .env("PATH", ""),
    )
    .exits(1);
    let found: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let missing = found["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["remedy"].is_string() && check["check"] != "disk");
    assert_eq!(
        json!(missing.map(|check| &check["check"]).collect::<Vec<_>>()),
        json!(["gpus", "docker", "nvidia runtime", "token", "gated model"])
    );
}
