//! Many tasks at once: slots, sweep files, budgets, resuming, status and the disk.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_sweep_resumes_and_measures_only_what_is_new_or_changed() {
    let project = Project::new(LATENCY);
    project
        .add_task("other")
        .add_task("bare")
        .set_patches(&[project.steps(10)])
        .add_patches("other", "a", &[project.steps(30)]);
    let ran = Ran::from(&mut project.sweep(&[])).exits(0);
    assert!(
        ran.stderr
            .contains("1 task(s) have no such patches, and are left out: bare"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        outcomes(&project.rows()),
        ["fail below_human", "pass reaches_human"]
    );

    let launches = project.count("launches");
    Ran::from(&mut project.sweep(&[])).exits(0);
    assert_eq!(project.count("launches"), launches);

    project
        .set_patches(&[project.steps(10), project.steps(11)])
        .add_patches("other", "a", &[project.steps(12)]);
    Ran::from(&mut project.sweep(&[])).exits(0);
    let rows = project.rows();
    assert_eq!(outcomes(&rows), ["pass reaches_human"; 3]);
    assert_eq!(
        rows.iter()
            .map(|row| row["run_id"].as_u64().unwrap() > 2)
            .collect::<Vec<_>>(),
        [true, false, true]
    );
    assert_eq!(
        project
            .count("launches l JOIN runs r ON r.id = run_id WHERE r.id > 2 AND tree = parent_tree AND phase = 'timed'"),
        4
    );
}

#[test]
fn a_file_gives_the_options_and_flags_override_it() {
    let project = Project::new(LATENCY);
    project
        .set_patches(&vec![project.steps(10); 3])
        .add_patches("tiny", "bot", &[project.steps(10)]);
    let file = "tasks = ['../*.toml']\npatches = '../patches.jsonl'\nagents = ['a*']\nsamples = 2\nmax_launches = 3\ndry_run = true\n";
    write(
        &project.path("sub/sweep"),
        format!("\u{feff}{}", file.replace('\n', "\r\n")),
    );
    let forecast = |more: &[&str]| {
        project
            .evalk(&[&["sweep", "sub/sweep", "--json"], more].concat())
            .json()["tasks"][0]
            .clone()
    };
    assert_eq!(
        (
            &forecast(&[])["samples"],
            &forecast(&[])["launches_at_limit"]
        ),
        (&json!(2), &json!(12.0))
    );
    assert_eq!(forecast(&["--agent", "*", "--samples", "1"])["samples"], 2);
    for (line, problem) in [
        (
            "sample = 1",
            "unknown key `sample` (did you mean `samples`?)",
        ),
        ("budget = 'soon'", "`budget`: invalid value 'soon'"),
        ("[slurm]\npartion = 'gpu'", "(did you mean `partition`?)"),
    ] {
        write(&project.path("sub/sweep"), format!("{file}{line}"));
        project
            .evalk(&["sweep", "sub/sweep"])
            .assert_refused(problem);
    }
}

#[test]
fn a_dry_run_estimates_the_built_in_tasks_with_nothing_at_hand() {
    let project = Project::new(LATENCY);
    project.add_patches(
        "vllm-b55ed6ef",
        "a",
        &["one".into(), "two".into(), String::new()],
    );
    let forecast = project
        .evalk(&[
            "sweep",
            "--task",
            "vllm-*",
            "--patches",
            "patches.jsonl",
            "--dry-run",
            "--json",
        ])
        .json();
    assert_eq!(
        (&forecast["tasks"][0]["launches"], &forecast["disk_gb"]),
        (&json!(14.0), &json!(22.0))
    );
    assert!((forecast["gpu_hours"].as_f64().unwrap() - 14.0 * 120.0 / 3600.0).abs() < 1e-9);
}

#[test]
fn a_budget_stops_with_the_agents_level_and_the_next_sweep_goes_on() {
    let project = Project::new(LATENCY);
    for (agent, first) in [("a", 1), ("b", 11)] {
        project.add_patches(
            "tiny",
            agent,
            &(first..first + 4)
                .map(|steps| project.steps(steps))
                .collect::<Vec<_>>(),
        );
    }
    let counts = || {
        ["a", "b"].map(|agent| {
            project
                .rows()
                .iter()
                .filter(|row| row["agent_name"] == agent)
                .count()
        })
    };
    // Nothing is known of the task, so one sample of each is tried, which uses the budget up.
    let ran = Ran::from(&mut project.sweep(&["--budget", "1ms"])).exits(0);
    assert!(
        ran.stderr
            .contains("the budget does not cover 6 more sample(s)"),
        "{}",
        ran.stderr
    );
    assert_eq!(counts(), [1, 1]);
    // With launches of an hour, two samples of each and the references could take 6 x 7 hours.
    project.sql("UPDATE launches SET duration_s = 3600");
    Ran::from(&mut project.sweep(&["--budget", "41h", "--samples", "3"])).exits(0);
    assert_eq!((counts(), project.count("runs")), ([3, 3], 3));
    Ran::from(&mut project.sweep(&["--budget", "0"])).exits(0);
    assert_eq!(counts(), [3, 3]);
}

#[test]
fn status_shows_the_slots_and_the_task_that_is_built_ahead_and_then_what_was_left() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return say_skipped("one core cannot be a slot and spare too");
    }
    let (project, marker) = (Project::new(LATENCY), marker("status"));
    project
        .add_task("z-next")
        .set_patches(&[project.gated(&marker)])
        .add_patches("z-next", "a", &[project.gated(&marker)]);
    let sweep = spawn(&mut project.sweep(&["--slots", "1", "--spare-cores", "1"]));
    let stages = |status: &Value| {
        let mut stages = [0, 1].map(|at| {
            status["running"][0]["tasks"][at]["stage"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        });
        stages.sort();
        stages
    };
    wait_until("one task runs and the next is ready", || {
        is_running(&marker)
            && stages(&project.evalk(&["status", "--json"]).json()) == ["measuring", "ready"]
    });
    let status = project.evalk(&["status"]).exits(0).stdout;
    assert!(
        status.contains("a/m #0: untimed launch") && status.contains("ETA"),
        "{status}"
    );

    interrupt(&sweep);
    finish(sweep).exits(130);
    let status = project.evalk(&["status"]).exits(0).stdout;
    assert!(
        status.starts_with("Nothing is running.") && status.contains("tiny (1), z-next (1)"),
        "{status}"
    );
    project.open_gate();
    Ran::from(&mut project.sweep(&[])).exits(0);
    assert_eq!(
        project.evalk(&["status", "--json"]).json(),
        json!({"running": [], "slurm_jobs": [], "unfinished": []})
    );
}

#[test]
fn gc_takes_only_this_homes_unused_images_and_no_result_with_them() {
    let Some(image) = docker_image() else { return };
    let (project, marker) = (Project::with_image(Some(image), LATENCY), marker("gc"));
    project.make_unique().set_patches(&[project.gated(&marker)]);
    let images = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(|family| family["images"].as_array().unwrap().len())
            .sum::<usize>()
    };
    let run = spawn(&mut project.run_command());
    wait_until("the sample runs", || is_running(&marker));
    let during = project.evalk(&["gc", "--json"]).json();
    assert_eq!(
        (
            images(&during["removed"]),
            images(&during["kept"]),
            &during["containers"]
        ),
        (0, 3, &json!([]))
    );
    project.open_gate();
    finish(run).exits(0);

    write(&project.path("second/data/go"), "");
    let second = Ran::from(project.run_command().args(["--home", "second"])).exits(0);
    assert!(!second.stderr.contains(": image"), "{}", second.stderr);
    let is_there = || {
        docker(&["image", "ls", "--all", "--quiet", "--no-trunc"])
            .contains(project.rows()[0]["image"].as_str().unwrap())
    };
    assert_eq!(
        images(&project.evalk(&["gc", "--dry-run", "--json"]).json()["removed"]),
        3
    );
    assert_eq!(
        images(&project.evalk(&["gc", "--json", "--home", "second"]).json()["removed"]),
        3
    );
    assert!(is_there());

    let launches = project.count("launches");
    Ran::from(&mut project.sweep(&["--disk-budget", "1"])).exits(0);
    assert!(!is_there());
    assert_eq!(
        (project.count("launches"), outcomes(&project.rows())),
        (launches, vec!["pass reaches_human".into()])
    );
}
