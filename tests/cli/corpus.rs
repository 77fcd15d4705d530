//! Checks against other people's files, which are not part of the project. `EVALK_CORPUS` names their folder, and
//! `cargo test -- --ignored` runs them.

use std::fs;
use std::path::{Path, PathBuf};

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
    fs::read_to_string(corpus(name)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn real_logs_give_their_values() {
    let logs = fs::read_dir(corpus("logs")).unwrap().map(|entry| entry.unwrap().path());
    let logs: Vec<_> = logs.filter(|path| path.extension().unwrap() == "log").collect();
    assert!(!logs.is_empty());
    for log in logs {
        let case = read_json(&log.with_extension("json"));
        let (kind, command) = (case["kind"].as_str().unwrap(), case["needs_command"].as_str().unwrap_or(""));
        let parsed = Ran::from(evalk().args(["parse", "--kind", kind, "--command", command]).arg(&log)).json();
        for key in ["outcome", "cause", "successful_requests"] {
            assert_eq!(parsed[key], case[key], "{key} of {}", log.display());
        }
        let expected = ["metrics", "optional_metrics"].into_iter().filter_map(|key| case[key].as_object()).flatten();
        for (metric, value) in expected.clone() {
            let (found, value) = (parsed["metrics"][metric].as_f64().unwrap_or(f64::NAN), value.as_f64().unwrap());
            assert!((found - value).abs() <= value * 1e-12, "{metric} of {}: {found}", log.display());
        }
        // Some serving and prefix-caching cases leave out optional figures that their logs hold.
        if case["optional_metrics"].is_object() || kind != "serving" && kind != "prefix_caching" {
            assert_eq!(parsed["metrics"].as_object().unwrap().len(), expected.count(), "{}", log.display());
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
            text.as_str()
                .map_or_else(|| fs::remove_file(repo.join(path)).unwrap(), |text| write(&repo.join(path), text));
        }
        commit_all(repo)
    };
    let base = commit(&expected["base"]);
    for (name, files) in expected["cases"].as_object().unwrap() {
        git(repo, &["reset", "--quiet", "--hard", &base]);
        let checked = check(repo, &base, &fs::read(corpus(&format!("patches/{name}.diff"))).unwrap());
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
    assert_eq!(columns(&ours[0])[..32], columns(&json_lines("published-results.jsonl")[0]));
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn the_catalogue_has_the_audited_facts() {
    let (ours, theirs) = (Ran::from(evalk().args(["tasks", "list", "--json"])).json(), json_lines("tasks.jsonl"));
    assert_eq!(ours.as_array().unwrap().len(), theirs.len());
    for task in theirs {
        let found = ours.as_array().unwrap().iter().find(|found| found["id"] == task["id"]).unwrap();
        for (our_key, their_key) in [
            ("/aliases", "/aliases"),
            ("/repo", "/repo_url"),
            ("/parent_commit", "/parent_commit"),
            ("/human_commit", "/human_commit"),
            ("/gpus", "/audit/gpus"),
            ("/models/0", "/audit/model"),
            ("/server/command", "/audit/server_command"),
            ("/workload/0/command", "/audit/command"),
            ("/workload/0/metric", "/audit/metric"),
            ("/audit/measurable", "/audit/measurable"),
            ("/audit/published_reaches_change", "/audit/published_reaches_change"),
        ] {
            assert_eq!(
                found.pointer(our_key).unwrap_or(&Value::Null),
                task.pointer(their_key).unwrap(),
                "{}",
                task["id"]
            );
        }
        assert!(task["audit"]["env"].as_object().unwrap().iter().all(|(name, value)| found["env"][name] == *value));
    }
}

#[test]
#[ignore = "needs EVALK_CORPUS"]
fn iso_benchs_label_is_the_papers() {
    let verdicts = json_lines("paper-verdicts.jsonl");
    let measured: Vec<_> = verdicts.iter().filter_map(|row| Some((row["delta_pct"].as_f64()?, &row["hard"]))).collect();
    assert!(!measured.is_empty());
    for (gain, label) in measured {
        assert_eq!(*label, evalk::verdict::VsHuman::from_percent(gain).to_string(), "{gain}");
    }
}
