//! Exporting rows, importing them, comparing agents, and reading stored output again.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// A line of JSON with only ISO-Bench's published columns. `more` adds to them or replaces them.
fn published(item_id: &str, index: u32, more: Value) -> String {
    let mut row = json!({
        "item_id": item_id,
        "sample_index": index,
        "agent_name": "old",
        "model_name": "m",
        "status": "success",
    });
    for (name, value) in more.as_object().unwrap() {
        row[name] = value.clone();
    }
    format!("{row}\n")
}

/// A line of JSON for an agent's one sample of a task, with a verdict.
fn judged(task: u32, agent: &str, passes: bool) -> String {
    let id = format!("t{task}");
    let verdict = if passes { "pass" } else { "fail" };
    let more = json!({"task_id": id, "agent_name": agent, "verdict": verdict});
    published(&id, 0, more)
}

#[test]
fn every_format_comes_back_value_for_value_and_no_cell_is_a_formula() {
    let project = Project::new(LATENCY);
    let crash = project.append(CORE, "raise KeyError('a,\"b\"')");
    let needs_repair = format!("prose\n{}", project.steps(30));
    let formula = "=cmd|' /C calc'!A0";
    project.add_patches("tiny", formula, &[project.steps(10), crash, needs_repair]);
    project.run().exits(0);

    let rows = project.evalk(&["export"]).exits(0).stdout;
    for format in ["jsonl", "csv", "parquet"] {
        let file = format!("rows.{format}");
        project.evalk(&["export", "--output", &file]).exits(0);
        for is_new in [true, false] {
            let imported = project
                .evalk(&["import", &file, "--json", "--home", format])
                .json();
            assert_eq!(imported[0]["rows"], json!(3));
            assert_eq!(imported[0]["new"], json!(is_new));
        }
        assert_eq!(
            project.evalk(&["export", "--home", format]).stdout,
            rows,
            "{format}"
        );
        project.evalk(&["import", &file]).exits(0);
    }
    assert_eq!(project.evalk(&["export"]).stdout, rows);
    let csv = fs::read_to_string(project.path("rows.csv")).unwrap();
    assert!(csv.contains("tiny,0,'=cmd|"), "{csv}");
}

#[test]
fn imported_rows_have_no_verdict_and_their_contradictions_are_flagged() {
    let project = Project::new(LATENCY);
    let rows = [
        published(
            "a",
            0,
            json!({"output_token_throughput_tok_s": 100, "throughput_tok_s": 1}),
        ),
        published(
            "a",
            1,
            json!({"throughput_tok_s": "1,000.5", "timestamp": "27 March 2026 14:05"}),
        ),
        published("a", 2, json!({"status": "benchmark_failed"})),
        published(
            "b",
            0,
            json!({"perf_command": "bench --request-rate 1", "request_throughput_req_s": 50.5}),
        ),
    ];
    write(&project.path("old.jsonl"), rows.concat());
    project.evalk(&["import", "old.jsonl"]).exits(0);

    let report = project.evalk(&["report", "--json"]).json();
    assert_eq!(report["tasks"][0]["successful"], json!(2));
    assert_eq!(report["tasks"][0]["mean_throughput_tok_s"], json!(550.25));
    assert_eq!(report["agents"][0]["pass_at"], json!({}));
    assert_eq!(
        project.rows()[1]["timestamp"],
        "2026-03-27T14:05:00.000000+00:00"
    );
    insta::assert_snapshot!(project.evalk(&["report", "--markdown"]).exits(0).stdout);
}

#[test]
fn a_bad_file_is_refused_by_name_and_line_and_nothing_is_stored() {
    let project = Project::new(LATENCY);
    let good = published("a", 0, json!({}));
    write(&project.path("good.jsonl"), &good);
    for (contents, problem) in [
        (
            good.clone() + "\n" + &published("a", 1, json!({"ttft_mean_ms": "fast"})),
            "line 3: `ttft_mean_ms` must be a number, not fast",
        ),
        (good.clone() + &good[..30], "line 2: its JSON is cut short"),
        (
            "item_id,sample_index,agent_name,status\na,0,x,success\na,1.5,x,success\n".into(),
            "line 3: `sample_index` must be a whole",
        ),
        (
            "{\"name\": \"left-pad\"}".into(),
            "it is none of the kinds of file",
        ),
        ("PAR1 and then nothing".into(), "it is damaged"),
        (
            format!("{{\"item_id\": {}", "[".repeat(100_000)),
            "line 1: it is nested deeper than the limit",
        ),
    ] {
        write(&project.path("bad"), contents);
        project
            .evalk(&["import", "good.jsonl", "bad"])
            .assert_refused(&format!("bad is not a valid file to import: {problem}"));
        assert!(project.rows().is_empty());
    }
}

#[test]
fn compare_pairs_by_task_and_needs_enough_of_them() {
    let project = Project::new(LATENCY);
    let mut rows = String::new();
    for task in 0..8 {
        rows += &judged(task, "strong", true);
        rows += &judged(task, "weak", task == 0);
        rows += &judged(task, "close", task > 1);
    }
    // No other agent has this task, so it counts for nothing.
    rows += &judged(9, "weak", true);
    write(&project.path("rows.jsonl"), rows);
    project.evalk(&["import", "rows.jsonl"]).exits(0);

    let found = project
        .evalk(&["compare", "weak", "strong", "--json"])
        .json();
    assert_eq!(found["differ"], json!(true));
    assert_eq!(found["difference"], json!(-0.875));
    assert_eq!(found["p_value"], json!(2.0 / 128.0));

    insta::assert_snapshot!(
        project
            .evalk(&["compare", "strong", "close"])
            .exits(0)
            .stdout
    );
    project
        .evalk(&["compare", "strong", "nobody"])
        .assert_refused("`nobody` names 0 of the stored agents");
    project
        .evalk(&["compare", "strong", "weak", "--k", "2"])
        .assert_refused("no task in common");
}

#[test]
fn reparse_restores_figures_from_the_raw_output() {
    let project = Project::new(LATENCY);
    let rows = project.evaluate(&[project.steps(10)]);
    project.sql(
        "UPDATE steps SET reading = json_set(reading, '$.metrics.latency_avg_ms', 7)
         WHERE reading IS NOT NULL",
    );
    assert_ne!(project.rows(), rows);
    assert_eq!(
        project.evalk(&["reparse", "--json"]).json()["changed_rounds"],
        9
    );
    assert_eq!(project.rows(), rows);
}
