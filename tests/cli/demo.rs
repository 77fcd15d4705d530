//! `evalk demo`, from its first line of output to its place in later reports.

use serde_json::Value;

use crate::support::*;

fn reported_tasks(project: &Project) -> Vec<Value> {
    let report = project.evalk(&["report", "--json"]).json();
    let tasks = report["tasks"].as_array().unwrap();
    tasks.iter().map(|task| task["item_id"].clone()).collect()
}

/// The demo measures real time, so which of its sound patches pass is not asserted.
#[test]
fn the_demo_runs_and_gives_way_to_real_results() {
    let project = Project::new(LATENCY);
    let ran = project.evalk(&["demo", "--max-launches", "2"]).exits(0);
    assert!(ran.stdout.contains("pass@8"), "{}", ran.stdout);
    assert!(project.path("home/report.html").is_file());
    let rows = project.rows();
    assert!(
        rows[..4]
            .iter()
            .all(|row| row["speedup"].is_f64() && row["reason"] != "incorrect")
    );
    let faults = [
        "fail incorrect",
        "benchmark_failed missing_module",
        "benchmark_failed requests_failed",
        "patch_failed does_not_apply",
    ];
    assert_eq!(outcomes(&rows[4..]), faults);

    assert_eq!(reported_tasks(&project), ["demo"]);
    project.evaluate(&[String::new()]);
    assert_eq!(reported_tasks(&project), ["tiny"]);

    // The suggested command still finds the demo beside real results.
    let suggested = ["logs", "--task", "demo", "--sample", "2"];
    assert!(ran.stderr.contains(&suggested.join(" ")), "{}", ran.stderr);
    let log = project.evalk(&suggested).exits(0).stdout;
    assert!(log.starts_with("==== demo, "), "{log}");
}
