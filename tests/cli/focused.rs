//! The built-in tasks' focused workloads, as far as they can be tested without the engines.
//! `examples/focused-proof` measures them.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

fn tasks(arguments: &[&str]) -> Ran {
    Ran::from(evalk().arg("tasks").args(arguments))
}

#[test]
fn each_needs_nothing_but_its_pins_and_has_a_wrong_variant() {
    let listed = tasks(&["list", "--json"]).json();
    let has_focused =
        |task: &&Value| task["workloads"] == json!(["audited", "published", "focused"]);
    let mut environments = BTreeSet::new();
    let mut on_a_cpu = 0;
    for id in listed
        .as_array()
        .unwrap()
        .iter()
        .filter(has_focused)
        .map(|task| task["id"].as_str().unwrap())
    {
        let task = tasks(&["show", id, "--workload", "focused", "--json"]).json();
        assert_eq!(
            (&task["models"], &task["data"], &task["build"]),
            (&json!([]), &json!([]), &Value::Null),
            "{id}"
        );
        assert!(
            task["requirements"]
                .as_array()
                .unwrap()
                .contains(&json!("torch==2.6.0")),
            "{id}"
        );
        environments.insert(task["requirements"].to_string());
        assert_eq!(task["focused"]["proved"], task["gpus"] == 0, "{id}");
        on_a_cpu += usize::from(task["gpus"] == 0);
        assert_imports_are_among_its_files(&task["workload"][0]["own_files"]);
        assert!(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join(format!("examples/focused-proof/wrong/{id}.toml"))
                .exists()
        );
    }
    assert!(on_a_cpu >= 15 && environments.len() <= 6);
    let checked = tasks(&["check", "--workload", "focused"]).exits(0).stdout;
    assert!(
        checked.lines().count() >= 17 && checked.lines().all(|line| line.ends_with(": valid")),
        "{checked}"
    );
}

fn assert_imports_are_among_its_files(files: &Value) {
    for file in files.as_object().unwrap().values() {
        let lines = file["contents"]["text"].as_str().unwrap().lines();
        for import in lines.filter_map(|line| line.trim().strip_prefix("from stand_ins")) {
            let (module, names) = import.split_once(" import ").unwrap();
            for name in module.strip_prefix('.').unwrap_or(names).split(", ") {
                assert!(
                    files.get(format!("stand_ins/{name}.py")).is_some(),
                    "{name} is not in `files`"
                );
            }
        }
    }
}

#[test]
fn a_host_without_a_gpu_is_pointed_to_them() {
    let project = Project::new(LATENCY);
    let run = |task: &str, workload: &str| {
        let mut command = project.command(&[
            "run",
            "--task",
            task,
            "--workload",
            workload,
            "--executor",
            "process",
        ]);
        Ran::from(command.env("CUDA_VISIBLE_DEVICES", ""))
    };
    assert!(
        run("vllm_core-0004", "audited")
            .exits(2)
            .stderr
            .contains("hint: `--workload focused` measures the same")
    );
    assert!(
        run("vllm-bc7c4d20", "focused")
            .exits(2)
            .stderr
            .contains("the task needs 1 GPU(s)")
    );
    run("vllm-19d98e0c", "focused")
        .assert_refused("the task vllm-19d98e0c has no focused workload");
}
