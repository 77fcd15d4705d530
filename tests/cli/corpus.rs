//! Checks against other people's files, which are not part of the project. `EVALK_CORPUS` names
//! their folder, and `cargo test -- --ignored` runs them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use evalk::verdict::{Quadrant, VsHuman};
use serde_json::Value;

use crate::patch_check::check;
use crate::support::*;

fn corpus(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("EVALK_CORPUS").expect("EVALK_CORPUS names the folder")).join(name)
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn json_lines(name: &str) -> Vec<Value> {
    fs::read_to_string(corpus(name))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn real_logs_give_their_values() {
    let logs = fs::read_dir(corpus("logs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let logs: Vec<_> = logs
        .filter(|path| path.extension().unwrap() == "log")
        .collect();
    assert!(!logs.is_empty());
    for log in logs {
        let case = read_json(&log.with_extension("json"));
        let (kind, command) = (
            case["kind"].as_str().unwrap(),
            case["needs_command"].as_str().unwrap_or(""),
        );
        let parsed = Ran::from(
            evalk()
                .args(["parse", "--kind", kind, "--command", command])
                .arg(&log),
        )
        .json();
        for key in ["outcome", "cause", "successful_requests"] {
            assert_eq!(parsed[key], case[key], "{key} of {}", log.display());
        }
        let expected = ["metrics", "optional_metrics"]
            .into_iter()
            .filter_map(|key| case[key].as_object())
            .flatten();
        for (metric, value) in expected.clone() {
            let (found, value) = (
                parsed["metrics"][metric].as_f64().unwrap_or(f64::NAN),
                value.as_f64().unwrap(),
            );
            assert!(
                (found - value).abs() <= value * 1e-12,
                "{metric} of {}: {found}",
                log.display()
            );
        }
        // Some serving and prefix-caching cases leave out optional figures that their logs hold.
        if case["optional_metrics"].is_object() || kind != "serving" && kind != "prefix_caching" {
            assert_eq!(
                parsed["metrics"].as_object().unwrap().len(),
                expected.count(),
                "{}",
                log.display()
            );
        }
    }
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn awkward_patches_give_their_trees() {
    let expected = read_json(&corpus("patches/expected.json"));
    let folder = tempfile::TempDir::new().unwrap();
    let repo = folder.path();
    git(repo, &["init", "--quiet"]);
    let commit = |files: &Value| {
        for (path, text) in files.as_object().unwrap() {
            text.as_str().map_or_else(
                || fs::remove_file(repo.join(path)).unwrap(),
                |text| write(&repo.join(path), text),
            );
        }
        commit_all(repo)
    };
    let base = commit(&expected["base"]);
    for (name, files) in expected["cases"].as_object().unwrap() {
        git(repo, &["reset", "--quiet", "--hard", &base]);
        let checked = check(
            repo,
            &base,
            &fs::read(corpus(&format!("patches/{name}.diff"))).unwrap(),
        );
        if files.is_null() {
            assert_eq!(checked["status"], "patch_failed", "{name}");
        } else {
            assert_eq!(
                checked["tree"],
                git_line(repo, &["rev-parse", &format!("{}^{{tree}}", commit(files))]),
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn a_row_starts_with_the_published_columns() {
    let columns = |row: &Value| row.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let ours = Project::new(LATENCY).evaluate(&[String::new()]);
    assert_eq!(
        columns(&ours[0])[..32],
        columns(&json_lines("published-results.jsonl")[0])
    );
}

/// A task's command is the audit's, but for its model's folder, its seed, data sets that only the
/// Hub has, and the real weights of `vllm-6dd94dbe`.
fn assert_keeps_words(ours: &Value, audited: &Value, audit: &Value) {
    assert_eq!(ours.is_null(), audited.is_null());
    let mut audited = audited.as_str().unwrap_or_default().replace("--seed 0", "");
    if audit["model"] == "meta-llama/Meta-Llama-3-8B" {
        audited = audited.replace("--load-format dummy", "");
    }
    let ours: Vec<_> = ours
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .collect();
    for word in audited.split_whitespace() {
        let is_on_hub = word.starts_with("lmarena-ai/") || word == "xgrammar_bench";
        assert!(
            ours.contains(&word) || is_on_hub || audit["model"] == word,
            "{word} in {audited}"
        );
    }
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn the_catalogue_has_the_audited_facts() {
    let (ours, theirs) = (
        Ran::from(evalk().args(["tasks", "list", "--json"])).json(),
        json_lines("tasks.jsonl"),
    );
    assert_eq!(ours.as_array().unwrap().len(), theirs.len());
    for task in theirs {
        let found = ours
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["id"] == task["id"])
            .unwrap();
        for (our_key, their_key) in [
            ("/aliases", "/aliases"),
            ("/repo", "/repo_url"),
            ("/parent_commit", "/parent_commit"),
            ("/human_commit", "/human_commit"),
            ("/gpus", "/audit/gpus"),
            ("/models/0", "/audit/model"),
            ("/workload/0/metric", "/audit/metric"),
            ("/audit/measurable", "/audit/measurable"),
            (
                "/audit/published_reaches_change",
                "/audit/published_reaches_change",
            ),
        ] {
            assert_eq!(
                found.pointer(our_key).unwrap_or(&Value::Null),
                task.pointer(their_key).unwrap(),
                "{}",
                task["id"]
            );
        }
        let audit = &task["audit"];
        assert_keeps_words(&found["server"]["command"], &audit["server_command"], audit);
        assert_keeps_words(&found["workload"][0]["command"], &audit["command"], audit);
        assert!(
            task["audit"]["env"]
                .as_object()
                .unwrap()
                .iter()
                .all(|(name, value)| found["env"][name] == *value)
        );
    }
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn iso_benchs_labels_and_table_are_the_papers() {
    let (verdicts, mut table) = (
        json_lines("paper-verdicts.jsonl"),
        BTreeMap::<_, [usize; 4]>::new(),
    );
    assert_eq!(verdicts.len(), 216);
    for row in &verdicts {
        let result = row["delta_pct"]
            .as_f64()
            .map_or(VsHuman::Failed, VsHuman::from_percent);
        let quadrant = Quadrant::new(
            serde_json::from_value(row["target"].clone()).unwrap(),
            result,
        );
        // The paper files a failure under `worse`.
        assert_eq!(
            row["hard"],
            result.to_string().replace("failed", "worse"),
            "{row}"
        );
        assert!(
            row["quadrant"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{quadrant:?}")),
            "{row}"
        );
        table
            .entry((row["repo"].to_string(), row["agent"].to_string()))
            .or_default()[quadrant as usize] += 1;
    }
    let sglang = [[4, 8, 3, 0], [12, 3, 0, 0], [13, 2, 0, 0], [12, 3, 0, 0]];
    let vllm = [[18, 15, 4, 2], [8, 20, 5, 6], [7, 27, 1, 4], [11, 20, 2, 6]];
    assert_eq!(Vec::from_iter(table.into_values()), [sglang, vllm].concat());
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn the_published_rows_come_back_value_for_value_through_every_format() {
    let (project, published) = (Project::new(LATENCY), json_lines("published-results.jsonl"));
    project
        .evalk(&[
            "import",
            corpus("published-results.jsonl").to_str().unwrap(),
        ])
        .exits(0);
    let rows = project.rows();
    assert_eq!((rows.len(), published.len()), (86, 86));
    for theirs in &published {
        assert!(
            rows.iter().any(|ours| theirs
                .as_object()
                .unwrap()
                .iter()
                .all(|(name, value)| ours[name] == *value)),
            "{theirs}"
        );
    }
    for format in ["csv", "parquet"] {
        project
            .evalk(&["export", "--format", format, "--output", "rows"])
            .exits(0);
        project
            .evalk(&["import", "rows", "--home", format])
            .exits(0);
        assert_eq!(
            project.evalk(&["export", "--home", format]).stdout,
            project.evalk(&["export"]).stdout
        );
    }
    let report = project.evalk(&["report", "--json"]).json();
    let task = |id: &str| {
        report["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|task| task["item_id"] == id)
            .unwrap()
    };
    let figures = |id| {
        format!(
            "{} {:.1}",
            task(id)["successful"],
            task(id)["mean_throughput_tok_s"].as_f64().unwrap()
        )
    };
    assert_eq!(
        ["vllm_core-0004", "vllm_core-0009"].map(figures),
        ["8 2891.3", "10 6268.7"]
    );
    assert_eq!(
        ["vllm_core-0000", "vllm_core-0009"]
            .iter()
            .map(|id| task(id)["contradict_command"].as_u64().unwrap())
            .sum::<u64>(),
        15
    );
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn the_serving_evidence_imports_and_the_studys_summaries_follow_from_its_rounds() {
    let (project, mut study) = (
        Project::new(LATENCY),
        read_json(&corpus("serving-study.json")),
    );
    let theirs = study["summary"].take();
    write(&project.path("study.json"), study.to_string());
    let others = [
        "run-report.json",
        "prefix-probe.jsonl",
        "reference-table.csv",
    ]
    .map(corpus);
    let imported = Ran::from(
        project
            .command(&["import", "--json", "study.json"])
            .args(others),
    )
    .json();
    assert_eq!(
        [0, 1, 2, 3].map(|at| imported[at]["rows"].as_u64().unwrap()),
        [108, 12, 2, 80]
    );
    let found = project.evalk(&["study", "report", "--json"]).json();
    assert_eq!(theirs.as_array().unwrap().len(), 36);
    for theirs in theirs.as_array().unwrap() {
        let is_same = |ours: &Value| {
            theirs
                .as_object()
                .unwrap()
                .iter()
                .all(|(name, value)| ours[name] == *value)
        };
        assert!(
            found["summary"].as_array().unwrap().iter().any(is_same),
            "{theirs}"
        );
    }
    assert!(
        found["probes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|probe| probe["finding"].as_str().unwrap().contains("never used"))
    );
}
