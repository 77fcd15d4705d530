//! What a newcomer meets first: help, completions and a drafted task.

use crate::support::*;

fn printed_by(arguments: &[&str]) -> String {
    Ran::from(evalk().args(arguments)).exits(0).stdout
}

/// The names under "Commands:" in a help text, but for clap's own `help`.
fn subcommands(help: &str) -> Vec<&str> {
    let Some((_, list)) = help.split_once("Commands:\n") else {
        return Vec::new();
    };
    list.lines()
        .take_while(|line| !line.is_empty())
        // A line that is indented further continues a description.
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect()
}

/// Returns how many commands there are from this one down.
fn assert_has_examples(path: &[&str]) -> usize {
    let help = printed_by(&[path, &["--help"]].concat());
    assert!(help.contains("Example"), "{help}");
    let example = format!("  evalk {}", path.join(" "));
    assert!(help.contains(&example), "{help}");

    let mut count = 1;
    for name in subcommands(&help) {
        count += assert_has_examples(&[path, &[name]].concat());
    }
    count
}

#[test]
fn every_commands_help_has_an_example_and_the_shell_completes_it() {
    assert!(assert_has_examples(&[]) > 25);
    assert!(printed_by(&["completions", "bash"]).contains("--max-launches"));
    assert_eq!(
        printed_by(&["--version"]),
        format!("evalk {}\n", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn label_is_the_commands_name_and_judge_still_works() {
    let help = printed_by(&["label", "--help"]);
    assert!(help.contains("Usage: evalk label"));
    assert_eq!(printed_by(&["judge", "--help"]), help);

    let overview = printed_by(&["--help"]);
    assert!(subcommands(&overview).contains(&"label"));
    assert!(!subcommands(&overview).contains(&"judge"));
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
    assert_eq!(task["engine_module"], "engine");
    assert_eq!(task["protected"][0], "bench");
    project
        .evalk(&["tasks", "new", "--repo", "repo", "--commit", "main~1"])
        .assert_refused("has no parent");
}
