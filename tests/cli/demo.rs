use crate::support::*;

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

    let tasks = || {
        project.evalk(&["report", "--json"]).json()["tasks"]
            .as_array()
            .unwrap()
            .clone()
    };
    assert_eq!(tasks()[0]["item_id"], "demo");
    project.evaluate(&[String::new()]);
    assert_eq!(
        tasks()
            .iter()
            .map(|task| &task["item_id"])
            .collect::<Vec<_>>(),
        ["tiny"]
    );
}
