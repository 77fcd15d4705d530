//! Reach, the built-in check and `validate`.

use serde_json::json;

use crate::support::*;

#[test]
fn reach_follows_the_workload_into_child_processes_and_ignores_the_check() {
    let functions = ["in_child", "in_thread", "in_check", "unused"];
    let source: String = functions
        .iter()
        .map(|name| format!("def {name}():\n    return '{name}'\n"))
        .collect();
    let workload = "import subprocess, sys, threading\nfrom engine import extra\n\
        subprocess.run([sys.executable, '-c', 'from engine import extra; extra.in_child()'])\n\
        threading.Thread(target=extra.in_thread).start()";
    let body = LATENCY.replace("'python3", "'PYTHONPATH=. python3 bench/more.py && python3")
        + "[check]\ncommand = 'python3 -c \"from engine import extra; extra.in_check()\"'";
    for project in Project::under_both_executors(&body) {
        project.add_files(&[("engine/extra.py", &source), ("bench/more.py", workload)]);
        let edit = |name| {
            project.diff(|repo| {
                write(
                    &repo.join("engine/extra.py"),
                    source.replace(&format!("'{name}'"), "0"),
                )
            })
        };
        let mut patches = functions.map(edit).to_vec();
        patches.push(project.append("engine/table.json", "{}"));
        let rows = project.evaluate(&patches);
        let reach: Vec<_> = rows.iter().map(|row| &row["reach"]).collect();
        assert_eq!(
            reach,
            [
                "reached",
                "reached",
                "not_reached",
                "not_reached",
                "unknown"
            ]
        );
        assert_eq!(
            rows[0]["reached_functions"],
            json!(["engine/extra.py:in_child"])
        );
    }
}

#[test]
fn the_built_in_check_tolerates_a_near_tie_and_not_a_wrong_token() {
    let check =
        "[check]\nbuiltin = 'completions'\nserver = { command = 'python3 -m engine.server' }\n";
    let project = Project::new(&format!("{LATENCY}{check}"));
    let completing = |code: &str| {
        project.append(
            CORE,
            &format!("STEPS = 10\ndef complete(prompt):\n    return {code}"),
        )
    };
    let rows = project.evaluate(&[
        project.steps(10),
        completing("prompt[::-1] if 'Monday' not in prompt else prompt[:9:-1] + 'otherwise'"),
        completing("prompt[::-1][:4] + prompt[4:]"),
        completing("1 / 0"),
    ]);
    assert_eq!(
        outcomes(&rows),
        [
            "pass reaches_human",
            "pass reaches_human",
            "fail incorrect",
            "fail incorrect"
        ]
    );
    assert_eq!(rows[0]["flags"], json!(["not_isolated", "same_process"]));
}

#[test]
fn validate_says_whether_the_human_can_be_told_from_the_parent() {
    let project = Project::new(&format!("{LATENCY}{CHECK}"));
    let validate = || {
        project.evalk(&[
            "validate",
            "--task",
            "task.toml",
            "--executor",
            "process",
            "--max-launches",
            "3",
            "--json",
        ])
    };
    let found = validate().json();
    for (key, value) in [
        ("can_judge", json!(true)),
        ("human_is_correct", json!(true)),
        ("launches", json!(3)),
        ("launches_needed", json!(2)),
    ] {
        assert_eq!(found[key], value, "{key}");
    }
    assert!((found["speedup"].as_f64().unwrap() - 2.0).abs() < 1e-9);

    project.edit_task("python3 bench/latency.py", "echo Avg latency: 1e-9 seconds");
    let found = validate().json();
    assert_eq!(
        (&found["can_judge"], &found["launches_needed"]),
        (&json!(false), &json!(null))
    );
    let rows = project.evaluate(&[project.steps(10)]);
    assert_eq!(
        (outcomes(&rows)[0].as_str(), &rows[0]["launches"]),
        ("inconclusive task_cannot_judge", &json!(1))
    );

    project.edit_task("echo Avg", "absent Avg");
    assert!(validate().exits(1).stderr.contains("the parent fails"));
    assert!(
        project
            .evalk(&["logs", "--task", "tiny", "--arm", "parent"])
            .exits(0)
            .stdout
            .contains("absent: not found")
    );
}
