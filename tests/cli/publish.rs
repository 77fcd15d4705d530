//! Publishing, against the stand-in for the Hub.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const FILES: [&str; 4] = [
    "README.md",
    "data/train-00000-of-00001.parquet",
    "launches/train-00000-of-00001.parquet",
    "manifest.json",
];

fn publish(project: &Project, hub: &Hub, token: &str, more: &[&str]) -> Ran {
    Ran::from(
        hub.serve(&mut project.command(&[&["publish", "lab/results", "--json"], more].concat()))
            .env("HF_TOKEN", token),
    )
}

fn commits(hub: &Hub) -> usize {
    hub.requests()
        .matches("200 POST /api/datasets/lab/results/commit/main")
        .count()
}

#[test]
fn one_private_commit_holds_what_a_dry_run_writes_with_secrets_masked() {
    let (project, hub) = (Project::new(LATENCY), Hub::start());
    let leak = "raise KeyError('hf_right /home/user/x GPU-0a1b2c3d-0000-1111-2222-333344445555')";
    let rows = project.evaluate(&[project.steps(10), project.append(CORE, leak)]);
    assert!(
        rows[1]["error"]
            .as_str()
            .unwrap()
            .contains("hf_right /home/user/x GPU-0a1b")
    );
    write(&hub.path("faults"), "429 503");
    assert_eq!(
        publish(&project, &hub, "hf_right", &[]).json()["private"],
        true
    );
    assert_eq!(commits(&hub), 1);

    publish(
        &project,
        &hub,
        "hf_right",
        &["--dry-run", "--output", "preview"],
    )
    .exits(0);
    assert_eq!(hub.requests(), "");
    for file in FILES {
        assert_eq!(
            fs::read(project.path("preview").join(file)).unwrap(),
            fs::read(hub.path("datasets/lab/results").join(file)).unwrap()
        );
    }
    let manifest: Value =
        serde_json::from_slice(&fs::read(project.path("preview/manifest.json")).unwrap()).unwrap();
    let sums = Ran::from(
        Command::new("sha256sum")
            .args(&FILES[..3])
            .current_dir(project.path("preview")),
    )
    .stdout;
    let listed = manifest["files"].as_array().unwrap().iter().map(|file| {
        format!(
            "{}  {}\n",
            file["sha256"].as_str().unwrap(),
            file["path"].as_str().unwrap()
        )
    });
    assert_eq!(listed.collect::<String>(), sums);

    Ran::from(hub.serve(&mut project.command(&[
        "import",
        "hf://datasets/lab/results",
        "--home",
        "reader",
    ])))
    .exits(0);
    assert!(
        project
            .evalk(&["export", "--home", "reader"])
            .stdout
            .contains("KeyError: '[token] [home]/x [gpu]'")
    );
    assert_eq!(
        publish(&project, &hub, "hf_right", &[]).json()["committed"],
        false
    );
    assert_eq!(commits(&hub), 0);
}

#[test]
fn published_rows_stay_unless_they_are_replaced_and_nothing_goes_public_unasked() {
    let (ours, theirs, hub) = (Project::new(LATENCY), Project::new(LATENCY), Hub::start());
    theirs
        .add_patches("tiny", "other", &[theirs.steps(10)])
        .run()
        .exits(0);
    publish(&theirs, &hub, "hf_right", &[]).exits(0);
    ours.evaluate(&[String::new()]);
    let rows = |more: &[&str]| {
        let found = publish(&ours, &hub, "hf_right", more).json();
        json!([found["rows"], found["committed"], found["private"]])
    };
    assert_eq!(rows(&[]), json!([2, true, true]));
    assert!(
        fs::read_to_string(hub.path("datasets/lab/results/manifest.json"))
            .unwrap()
            .contains("\"launches\": 11")
    );
    assert_eq!(
        publish(&theirs, &hub, "hf_right", &[]).json()["committed"],
        false
    );
    assert_eq!(rows(&["--public"]), json!([2, false, false]));
    publish(&ours, &hub, "hf_right", &["--replace"])
        .assert_refused("is public, and --public was not given");
    assert_eq!(rows(&["--public", "--replace"]), json!([1, true, false]));
}

#[test]
fn each_refusal_is_explained() {
    let (project, hub) = (Project::new(LATENCY), Hub::start());
    publish(&project, &hub, "hf_right", &[]).assert_refused("there are no results to publish");
    project.evaluate(&[String::new()]);
    publish(&project, &hub, "", &[]).assert_refused("no Hugging Face token is set");
    write(&hub.path("faults"), "412");
    for (token, why) in [
        ("hf_wrong", "does not accept the token"),
        ("hf_reader", "may not write to it (403)"),
        ("hf_right", "changed while"),
    ] {
        let stderr = publish(&project, &hub, token, &[]).exits(1).stderr;
        assert!(stderr.contains(why) && !stderr.contains(token), "{stderr}");
    }
    write(&hub.path("cache/token"), "hf_right\n");
    assert_eq!(publish(&project, &hub, "", &[]).json()["committed"], true);
}

#[test]
fn the_hubs_own_packages_load_every_format_and_can_upload_to_the_stand_in() {
    let python = std::env::var("EVALK_TEST_PYTHON").unwrap_or("python3".into());
    if !has(&python, &["-c", "import datasets"]) {
        return;
    }
    let (project, hub) = (Project::new(LATENCY), Hub::start());
    let rows = project.evaluate(&[format!("prose\n{}", project.steps(10)), String::new()]);
    let exports = ["rows.jsonl", "rows.csv", "rows.parquet"];
    exports
        .iter()
        .for_each(|file| _ = project.evalk(&["export", "--output", file]).exits(0));
    publish(&project, &hub, "", &["--dry-run", "--output", "preview"]).exits(0);
    let mut script = Command::new(python);
    script
        .arg(fixture("use_dataset.py"))
        .arg("preview")
        .args(exports)
        .current_dir(project.path(""));
    let found = Ran::from(
        hub.serve(&mut script)
            .env("HF_TOKEN", "hf_right")
            .env("HF_HUB_DISABLE_XET", "1")
            .env("HF_HUB_DISABLE_TELEMETRY", "1")
            .env("HF_DATASETS_OFFLINE", "1"),
    )
    .json();

    let columns: Vec<_> = rows[0].as_object().unwrap().keys().take(32).collect();
    for source in ["jsonl", "csv", "parquet", "published"] {
        assert_eq!(
            found[source],
            json!({"columns": columns, "latencies": [0.01]}),
            "{source}"
        );
    }
    assert_eq!(
        (&found["rows"], &found["launches"], &found["configs"]),
        (&json!(rows), &json!(11), &json!(["default", "launches"]))
    );
    let types = [
        "sample_index",
        "duration_s",
        "latency_p50_ms",
        "error",
        "timestamp",
    ]
    .map(|name| found["types"][name].as_str().unwrap());
    assert_eq!(types, ["int64", "double", "double", "string", "string"]);
    for file in FILES {
        assert_eq!(
            fs::read(hub.path("datasets/lab/by-python").join(file)).unwrap(),
            fs::read(project.path("preview").join(file)).unwrap()
        );
    }
}
