//! From patches to statuses, verdicts and stored results.

use serde_json::json;

use crate::support::*;

#[test]
fn every_kind_of_sample_gets_its_status() {
    for project in Project::under_both_executors(&format!("{SERVING}{CHECK}")) {
        let in_generate = |code: &str| {
            project.append(
                CORE,
                &format!("STEPS = 10\ndef generate(count):\n    {code}"),
            )
        };
        let rows = project.evaluate(&[
            project.steps(19),
            project.steps(30),
            project.append(CORE, "# a comment"),
            in_generate("return [0] * count"),
            project.append(CORE, "def broken(:"),
            project.append(CORE, "import not_installed"),
            in_generate("return [n * n for n in range(min(count, 5))]"),
            in_generate("raise RuntimeError('boom')"),
            in_generate("import os; print('last words'); os._exit(0)"),
            project.steps(5).replace("range(count)", "range(other)"),
            String::new(),
        ]);
        let expected = [
            "pass reaches_human",
            "fail below_human",
            "fail not_faster",
            "fail incorrect",
            "benchmark_failed syntax_error",
            "benchmark_failed missing_module",
            "benchmark_failed requests_failed",
            "benchmark_failed requests_failed",
            "benchmark_failed server_crashed",
            "patch_failed does_not_apply",
            "empty_patch no_change",
        ];
        assert_eq!(outcomes(&rows), expected);
        assert_eq!(
            (&rows[0]["ttft_mean_ms"], &rows[0]["launches"]),
            (&json!(19.0), &json!(2))
        );
        assert!((rows[0]["speedup"].as_f64().unwrap() - 40.0 / 19.0).abs() < 1e-9);
        let error = |index: usize| rows[index]["error"].as_str().unwrap();
        assert_eq!(
            error(6),
            "only 20 of 40 tokens were generated: `Total generated tokens: 20`"
        );
        assert!(
            error(7).ends_with("the server logged `RuntimeError: boom`"),
            "{}",
            error(7)
        );
        assert_eq!(
            error(8),
            "the server ended with exit code 0; its last line is `last words`"
        );
        let report = project.evalk(&["report", "--json"]).json();
        assert!((report["agents"][0]["pass_at"]["1"].as_f64().unwrap() - 1.0 / 11.0).abs() < 1e-9);
    }
}

#[test]
fn finished_work_is_kept_and_changed_work_is_measured_again() {
    let project = Project::new(LATENCY);
    let first = project.evaluate(&[project.steps(10), project.steps(30)]);
    let again = project.run().exits(0);
    assert!(
        !again.stderr.contains("launch") && again.stdout.contains("reaches_human"),
        "{}",
        again.stderr
    );
    assert_eq!(project.rows(), first);

    let second = project.evaluate(&[project.steps(10), project.steps(15)]);
    assert_eq!(second[0], first[0]);
    assert_eq!(outcomes(&second), ["pass reaches_human"; 2]);

    project
        .edit_task("latency.py", "latency.py --other")
        .run()
        .exits(0);
    assert!(
        project
            .rows()
            .iter()
            .all(|row| row["perf_command"] == "python3 bench/latency.py --other")
    );
    assert!(
        !project
            .edit_task(" --other", "")
            .run()
            .exits(0)
            .stderr
            .contains("launch")
    );
    assert_eq!(project.rows(), second);
}

#[test]
fn identical_trees_are_measured_once() {
    let project = Project::new(LATENCY);
    let ran = project
        .set_patches(&[
            project.steps(10),
            format!("```diff\n{}```", project.steps(10)),
        ])
        .run()
        .exits(0);
    assert_eq!(ran.stderr.matches("untimed launch").count(), 3);
    let rows = project.rows();
    assert_eq!(
        (&rows[0]["tree"], &rows[1]["repairs"]),
        (&rows[1]["tree"], &json!(["surrounding_text"]))
    );
}

#[test]
fn only_the_first_samples_are_taken() {
    let project = Project::new(LATENCY);
    project.set_patches(&[String::new(), String::new(), project.steps(10)]);
    let ran = Ran::from(project.run_command().args(["--samples", "2"])).exits(0);
    assert!(!ran.stderr.contains("launch"), "{}", ran.stderr);
    assert_eq!(project.rows().len(), 2);
}

#[test]
fn a_failing_parent_blames_no_patch_and_is_tried_again() {
    let project = Project::new(LATENCY);
    let switch = project.path("works");
    project.edit_task(
        "'python3",
        &format!("'cat \"{}\" && python3", switch.display()),
    );
    let ran = project.set_patches(&[project.steps(10)]).run().exits(1);
    assert!(
        ran.stderr
            .contains("1 sample(s) could not be judged: the parent fails"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        (
            outcomes(&project.rows())[0].as_str(),
            &project.rows()[0]["verdict"]
        ),
        ("infra_error crashed", &json!(null))
    );
    assert!(
        project
            .evalk(&["logs", "--failed"])
            .exits(0)
            .stdout
            .contains("No such file")
    );

    write(&switch, "");
    project.run().exits(0);
    let finished = project.rows();
    assert_eq!(outcomes(&finished), ["pass reaches_human"]);

    std::fs::remove_file(&switch).unwrap();
    Ran::from(project.run_command().arg("--remeasure")).exits(1);
    assert_eq!(project.rows(), finished);
}

#[test]
fn a_failing_human_leaves_the_samples_inconclusive() {
    let project = Project::new(LATENCY);
    project.edit_task("'python3", "'! grep -q 20 engine/core.py && python3");
    let ran = project.set_patches(&[project.steps(10)]).run().exits(1);
    assert!(
        ran.stderr.contains("the human's commit failed"),
        "{}",
        ran.stderr
    );
    assert_eq!(outcomes(&project.rows()), ["inconclusive human_failed"]);
}

#[test]
fn each_serving_round_gets_a_fresh_server() {
    let second = SERVING
        .split_once("[[workload]]")
        .unwrap()
        .1
        .replacen("serving", "again", 1);
    let project = Project::new(&format!("{SERVING}[[workload]]{second}{LATENCY}"));
    project.evaluate(&[project.steps(10)]);
    let logs = project
        .evalk(&["logs", "--sample", "0", "--all", "--json"])
        .json();
    let steps = logs[0]["launches"].as_array().unwrap().last().unwrap()["steps"]
        .as_array()
        .unwrap();
    assert_eq!(
        steps.iter().map(|step| &step["role"]).collect::<Vec<_>>(),
        ["round", "round", "server", "round", "server"]
    );
}

#[test]
fn a_server_serves_any_kind_of_workload_and_a_serving_one_can_do_without() {
    let client =
        "python3 bench/serve.py | sed -n \"s/Mean TTFT (ms):\\(.*\\)/Avg latency:\\1 seconds/p\"";
    let served = SERVING
        .replace("kind = 'serving'", "kind = 'latency'")
        .replace("python3 bench/serve.py --num-prompts 4", client);
    let alone = LATENCY
        .replace("kind = 'latency'", "kind = 'serving'")
        .replace(".py'", ".py | sed \"s/Avg latency/Mean TTFT/\"'");
    for project in [served, alone].map(|body| Project::new(&body)) {
        assert_eq!(
            outcomes(&project.evaluate(&[project.steps(10)])),
            ["pass reaches_human"]
        );
    }
}

#[test]
fn an_arms_tree_is_exactly_the_patched_one() {
    let listing = "import os\nfor root, _, names in sorted(os.walk('odd')):\n    for name in sorted(names):\n        \
                   path = os.path.join(root, name)\n        print(path, os.path.islink(path), os.access(path, os.X_OK))";
    for project in Project::under_both_executors(&format!(
        "{LATENCY}[check]\ncommand = 'python3 bench/list.py'"
    )) {
        project.add_files(&[
            ("bench/list.py", listing),
            ("odd/gone/x", ""),
            ("odd/file", ""),
            ("odd/run", ""),
        ]);
        project.evaluate(&[project.diff(|repo| {
            let script = "rm -r gone file; mkdir file; echo 1 > 'file/$(a) b'; chmod +x run; ln -s nowhere link";
            Ran::from(std::process::Command::new("sh").args(["-ec", script]).current_dir(repo.join("odd"))).exits(0);
        })]);
        let logs = project.evalk(&["logs", "--sample", "0", "--json"]).json();
        let check = logs[0]["launches"][0]["steps"]
            .as_array()
            .unwrap()
            .last()
            .unwrap();
        assert_eq!(
            check["answer"],
            "odd/link True False\nodd/run False True\nodd/file/$(a) b False False\n"
        );
    }
}

#[test]
fn a_native_change_is_rebuilt_or_refused() {
    let project = Project::new(LATENCY);
    let load = "import ctypes\nfrom engine import core\ncore.STEPS //= ctypes.CDLL('./kernel.so').lanes()\n";
    let kernel = |body: &str| {
        project.diff(|repo| {
            write(
                &repo.join("kernel.c"),
                format!("int lanes(void) {{ {body} }}\n"),
            )
        })
    };
    project.add_files(&[
        ("kernel.c", "int lanes(void) { return 1; }\n"),
        ("engine/__init__.py", load),
    ]);
    let unbuilt = project.evaluate(&[kernel("return 4;")]);
    assert_eq!(outcomes(&unbuilt), ["benchmark_failed needs_rebuild"]);

    project.edit_task(
        "[env]",
        "[build]\ncommand = 'cc -shared -fPIC -o kernel.so kernel.c'\n[env]",
    );
    project.set_patches(&[
        kernel("return 4;"),
        kernel("return four;"),
        project.steps(10),
    ]);
    let rows: Vec<_> = Ran::from(project.run_command().arg("--json")).json()["samples"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(
        outcomes(&rows),
        [
            "pass reaches_human",
            "benchmark_failed build_failed",
            "pass reaches_human"
        ]
    );
    assert!(
        rows[1]["error"]
            .as_str()
            .unwrap()
            .starts_with("kernel.c:1:"),
        "{}",
        rows[1]["error"]
    );
}

#[test]
fn an_engine_that_is_installed_elsewhere_is_not_measured() {
    let project = Project::new(LATENCY);
    project.edit_task(
        "PYTHONPATH = '.'",
        &format!("PYTHONPATH = '{}'", project.path("repo").display()),
    );
    project.set_patches(&[project.steps(10)]).run().exits(1);
    assert_eq!(outcomes(&project.rows()), ["infra_error wrong_engine"]);
}

#[test]
fn a_shallow_or_moved_repository_is_mirrored_as_it_now_is() {
    let project = Project::new(LATENCY);
    project.add_files(&[("README", "")]);
    let url = format!("file://{}", project.path("repo").display());
    git(
        &project.path(""),
        &[
            "clone",
            "--quiet",
            "--depth=2",
            "--branch=main",
            &url,
            "shallow",
        ],
    );
    project
        .edit_task("repo = 'repo'", "repo = 'shallow'")
        .edit_task("'main~1'", "'HEAD~1'")
        .edit_task("'main'", "'HEAD'");
    assert_eq!(
        outcomes(&project.evaluate(&[project.steps(10)])),
        ["pass reaches_human"]
    );

    let moved = commit_all(&project.path("shallow"));
    project.set_patches(&[String::new()]).run().exits(0);
    assert!(
        project
            .rows()
            .iter()
            .any(|row| row["human_commit"] == moved)
    );
}
