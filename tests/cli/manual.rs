//! What a newcomer meets first: help, completions and a drafted task.

use crate::support::*;

/// Returns how many commands there are from this one down.
fn assert_has_examples(path: &[&str]) -> usize {
    let help = Ran::from(evalk().args(path).arg("--help")).exits(0).stdout;
    assert!(
        help.contains("Example") && help.contains(&format!("  evalk {}", path.join(" "))),
        "{help}"
    );
    let listed = help
        .split_once("Commands:\n")
        .map_or("", |(_, rest)| rest)
        .lines()
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    1 + names
        .filter(|name| *name != "help")
        .map(|name| assert_has_examples(&[path, &[name]].concat()))
        .sum::<usize>()
}

#[test]
fn every_commands_help_has_an_example_and_the_shell_completes_it() {
    assert!(assert_has_examples(&[]) > 25);
    assert!(
        Ran::from(evalk().args(["completions", "bash"]))
            .exits(0)
            .stdout
            .contains("--max-launches")
    );
    assert_eq!(
        Ran::from(evalk().arg("--version")).exits(0).stdout,
        format!("evalk {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn label_is_the_commands_name_and_judge_still_works() {
    let help = |arguments: &[&str]| Ran::from(evalk().args(arguments)).exits(0).stdout;
    assert_eq!(help(&["judge", "--help"]), help(&["label", "--help"]));
    assert!(help(&["label", "--help"]).contains("Usage: evalk label"));

    let commands = help(&["--help"]);
    assert!(commands.contains("\n  label ") && !commands.contains("\n  judge "));
}

#[test]
fn a_drafted_task_runs_once_it_has_its_workload() {
    let project = Project::new(LATENCY);
    let draft = [
        "tasks",
        "new",
        "--repo",
        "repo",
        "--commit",
        "main",
        "--output",
        "task.toml",
    ];
    project.evalk(&draft).assert_refused("task.toml exists");
    std::fs::remove_file(project.path("task.toml")).unwrap();
    project.evalk(&draft).exits(0);
    project.edit_task(
        "command = \"python3 bench/answers.py\"",
        "command = \"python3 bench/latency.py\"",
    );
    let found = project
        .evalk(&[
            "validate",
            "--task",
            "task.toml",
            "--executor",
            "process",
            "--max-launches",
            "2",
            "--json",
        ])
        .json();
    assert_eq!(found["can_judge"], true);
    let task = project
        .evalk(&["tasks", "show", "task.toml", "--json"])
        .json();
    assert_eq!(
        (&task["engine_module"], &task["protected"][0]),
        (&"engine".into(), &"bench".into())
    );
    project
        .evalk(&["tasks", "new", "--repo", "repo", "--commit", "main~1"])
        .assert_refused("has no parent");
}
