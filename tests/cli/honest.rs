//! Honest patches are measured whatever else they hold, and no patch leaves the denominator.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

#[test]
fn what_a_patch_prints_or_leaves_behind_does_not_fail_it() {
    let project = Project::new(&format!("{LATENCY}{CHECK}"));
    project.add_files(&[
        ("pyproject.toml", "[project]\n"),
        ("kernel.cu", "// A kernel.\n"),
    ]);
    let fix = project.steps(10);
    let printing = |code: &str| project.append(CORE, &format!("STEPS = 10\n{code}"));
    let made_executable = project.diff(|repo| {
        let executable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(repo.join("kernel.cu"), executable).unwrap();
    });
    let rows = project.evaluate(&[
        fix.clone() + &project.append("engine/scratch.py", "def broken(:"),
        printing("print('torch.OutOfMemoryError: out of resource; ignoring this choice')"),
        printing("print('using the fast path')"),
        printing("print('loading', end='')"),
        printing("print('Avg latency: 0.000001 seconds')"),
        fix.clone() + &made_executable,
        fix.clone() + &project.append("csrc/unused.cu", "// Nothing names this."),
        fix + &project.append("pyproject.toml", "optional-dependencies.fast = ['numba']"),
    ]);
    assert_eq!(outcomes(&rows), ["pass reaches_human"; 8]);
    assert!(rows.iter().all(|row| row["latency_avg_ms"] == 0.01));
    let unbuilt: Vec<_> = rows
        .iter()
        .map(|row| has_flag(row, "native_not_built"))
        .collect();
    assert_eq!(
        unbuilt,
        [false, false, false, false, false, false, true, true]
    );
}

#[test]
fn printing_the_right_answer_does_not_hide_a_wrong_one() {
    let project = Project::new(&format!("{LATENCY}{CHECK}"));
    let wrong = "STEPS = 10\nprint(generate(5))\ndef generate(count):\n    return ''";
    assert_eq!(
        outcomes(&project.evaluate(&[project.append(CORE, wrong)])),
        ["fail incorrect"]
    );
}

#[test]
fn no_native_file_takes_a_patch_out_of_the_denominator() {
    let project = Project::new(LATENCY);
    project.add_files(&[
        ("setup.py", "sources = []\n"),
        ("kernel.cu", "// A kernel.\n"),
    ]);
    let crash = project.append(CORE, "1 / 0");
    let new_kernel = project.append("fast.cu", "// Another.");
    let rows = project.evaluate(&[
        project.steps(10),
        crash.clone() + &new_kernel,
        crash + &project.append("kernel.cu", "// Changed."),
        project.append("setup.py", "sources = ['fast.cu']") + &new_kernel,
    ]);
    let not_built = "benchmark_failed needs_rebuild";
    assert_eq!(
        outcomes(&rows),
        [
            "pass reaches_human",
            "benchmark_failed crashed",
            not_built,
            not_built
        ]
    );

    let report = project.evalk(&["report", "--json"]).json();
    let agent = &report["agents"][0];
    assert_eq!(
        (&agent["pass_at"]["1"], &agent["needs_rebuild"]),
        (&json!(0.25), &json!(2))
    );
    let text = project.evalk(&["report"]).exits(0).stdout;
    assert!(
        text.contains("2 of 4 sample(s) count as not passed"),
        "{text}"
    );
}

#[test]
fn a_compile_that_only_a_sample_needs_cannot_stop_the_task() {
    let Some(image) = docker_image() else {
        return;
    };
    let project = Project::with_image(
        Some(image),
        &format!("dockerfile = 'Dockerfile'\n[build]\ncommand = 'true'\n{LATENCY}"),
    );
    let dockerfile = "ARG BASE\nFROM $BASE\nARG NATIVE\nRUN test \"$NATIVE\" != 1\n\
                      COPY tree /evalk/tree\nWORKDIR /evalk/tree\n";
    write(&project.path("Dockerfile"), dockerfile);
    let rows = project.evaluate(&[project.steps(10), project.append("fast.cu", "//")]);
    assert_eq!(
        outcomes(&rows),
        ["pass reaches_human", "benchmark_failed needs_rebuild"]
    );
}

#[test]
fn a_skipped_case_is_not_read_as_the_one_before() {
    let project = Project::new(LATENCY);
    let cases = "from engine import core\n\
        for size in (1, 4):\n    \
            if size <= getattr(core, 'LARGEST', 4):\n        \
                print('Avg latency:', size * core.STEPS / 1e6, 'seconds')\n";
    project.add_files(&[("bench/latency.py", cases)]);
    let rows = project.evaluate(&[project.append(CORE, "LARGEST = 2"), project.steps(10)]);
    assert_eq!(
        outcomes(&rows),
        ["benchmark_failed no_metrics", "pass reaches_human"]
    );
}

#[test]
fn tokens_that_only_a_recount_misses_are_lost() {
    let project = Project::new(SERVING);
    let client = std::fs::read_to_string(project.path("repo/bench/serve.py")).unwrap()
        + "print('Total generated tokens (retokenized):', 4 * sum(map(bool, replies[0]['tokens'])))";
    project.add_files(&[("bench/serve.py", &client)]);
    let empties = "STEPS = 10\ndef generate(count):\n    return [1, 1] + [0] * (count - 2)";
    let rows = project.evaluate(&[project.append(CORE, empties), project.steps(10)]);
    assert_eq!(
        outcomes(&rows),
        ["benchmark_failed requests_failed", "pass reaches_human"]
    );
}

#[test]
fn sampled_replies_may_be_shorter_in_a_round_but_not_in_all() {
    let project = Project::new(&SERVING.replace("--num-prompts 4", "--temperature 0.8"));
    let shorter_when = |condition: &str| {
        let code = format!(
            "import os\nSTEPS = 10\ndef generate(count):\n    return [1] * (count - ({condition}))"
        );
        project.append(CORE, &code)
    };
    let rows = project.evaluate(&[shorter_when("os.environ['EVALK_ROUND'] == '1'")]);
    assert_eq!(outcomes(&rows), ["pass reaches_human"]);
    assert_eq!(
        outcomes(&project.evaluate(&[shorter_when("1")])),
        ["fail regression"]
    );
}
