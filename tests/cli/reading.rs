//! `report`, `export`, `logs` and `parse`.

use serde_json::{Value, json};

use crate::support::*;

/// Agent `a` has both tasks and `b` only the first.
fn campaign() -> Project {
    let project = Project::new(&format!("{LATENCY}{CHECK}"));
    let crash = project.append(
        CORE,
        "import sys\nsys.stdout.buffer.write(b'raw\\r\\x1b[1m\\xff\\n')\nraise KeyError(7)",
    );
    project.evaluate(&[project.steps(10), project.steps(30), crash, String::new()]);
    let rename = |from: &str, to: &str| {
        let path = project.path("patches.jsonl");
        write(
            &path,
            std::fs::read_to_string(&path).unwrap().replace(from, to),
        );
    };
    project.set_patches(&[project.steps(15), String::new()]);
    rename("\"a\"", "\"b\"");
    project.run().exits(0);
    project
        .edit_task("tiny", "second")
        .set_patches(&[project.steps(10)]);
    rename("tiny", "second");
    project.run().exits(0);
    project
}

#[test]
fn stored_results_are_reported_exported_and_shown() {
    let project = campaign();
    insta::assert_snapshot!(project.evalk(&["report", "--samples"]).exits(0).stdout);

    let report = project.evalk(&["report", "--json"]).json();
    let [b, a] = [0, 1].map(|rank| &report["agents"][rank]);
    assert_eq!(
        (&b["agent_name"], &b["pass_at"]),
        (&json!("b"), &json!({"1": 0.5, "2": 1.0}))
    );
    assert_eq!(
        a["pass_at"],
        json!({"1": 0.625, "2": 0.5, "3": 0.75, "4": 1.0})
    );
    assert_eq!(a["left_out"]["2"], json!(["second"]));
    assert_eq!(
        (
            &report["tasks"][1]["item_id"],
            &report["tasks"][1]["successful"]
        ),
        (&json!("tiny"), &json!(3))
    );
    let lenient = project
        .evalk(&[
            "report",
            "--json",
            "--task",
            "tiny",
            "--agent",
            "a/m",
            "--human-share",
            "0.6",
        ])
        .json();
    assert_eq!(lenient["agents"][0]["pass_at"]["1"], 0.5);

    let rows = project.rows();
    let columns: Vec<_> = rows[0]
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    insta::assert_snapshot!(columns.join("\n"));
    project
        .evalk(&["export", "--output", "rows.jsonl"])
        .exits(0);
    let saved = std::fs::read_to_string(project.path("rows.jsonl")).unwrap();
    assert_eq!(
        saved
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>(),
        rows
    );
    project
        .evalk(&["export", "--output", "home/evalk.db"])
        .exits(1);

    let log = project
        .command(&["logs", "--task", "tiny", "--agent", "a", "--sample", "2"])
        .output()
        .unwrap()
        .stdout;
    assert!(log.windows(10).any(|bytes| bytes == b"raw\r\x1b[1m\xff\n"));
    assert!(log.starts_with(b"==== tiny, a/m #2: benchmark_failed: KeyError: 7\n"));
    assert!(
        project
            .evalk(&["logs", "--task", "second", "--arm", "human"])
            .exits(0)
            .stdout
            .contains("2e-05 seconds")
    );
    project
        .evalk(&["logs", "--sample", "9"])
        .assert_refused("no stored sample matches");
}

#[test]
fn an_empty_home_reads_as_empty_and_stays_so() {
    let project = Project::new(LATENCY);
    assert_eq!(
        project.evalk(&["report", "--json"]).json()["agents"],
        json!([])
    );
    assert!(project.rows().is_empty() && !project.path("home").exists());
}

#[test]
fn parse_exits_0_for_a_good_log_and_a_bad_one() {
    let project = Project::new(LATENCY);
    let log = "\u{feff}Successful requests: 7\r\nMean\u{a0}TTFT (ms): 2.50\r\n";
    write(
        &project.path("log"),
        log.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let good = project.evalk(&["parse", "--kind", "serving", "log"]).json();
    assert_eq!(
        (&good["outcome"], &good["metrics"]),
        (&json!("ok"), &json!({"ttft_mean_ms": 2.5}))
    );
    let bad = project
        .evalk(&[
            "parse",
            "--kind",
            "serving",
            "--command",
            "--num-prompts 8",
            "log",
        ])
        .json();
    assert_eq!(
        (&bad["cause"], &bad["successful_requests"]),
        (&json!("requests_failed"), &json!(7))
    );
    project
        .evalk(&["parse", "--kind", "serving", "absent"])
        .assert_refused("cannot read absent");
}
