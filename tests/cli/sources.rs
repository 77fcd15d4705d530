//! Every source of patches, seen through `--dry-run`.

use std::process::Command;

use serde_json::json;

use crate::support::*;

const PARQUET_SAMPLES: [&str; 4] = [
    "agent/model 0 measure",
    "agent/model 1 measure",
    "agent/model 2 measure",
    "agent/model 4 empty_patch",
];

fn dry_run(project: &Project, task: &str, sources: &[&str]) -> Command {
    let mut command = project.command(&["run", "--dry-run", "--json", "--task", task]);
    command.args(sources.iter().flat_map(|source| ["--patches", source]));
    command
}

fn samples(ran: Ran) -> Vec<String> {
    let describe = |sample: &serde_json::Value| {
        let text = |key: &str| sample[key].as_str().unwrap_or("measure").to_owned();
        format!(
            "{}/{} {} {}",
            text("agent_name"),
            text("model_name"),
            sample["sample_index"],
            text("status")
        )
    };
    ran.json()["samples"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn read(project: &Project, sources: &[&str]) -> Vec<String> {
    samples(Ran::from(&mut dry_run(project, "task.toml", sources)))
}

#[test]
fn predictions_are_read_in_each_shape_and_each_file_is_an_attempt() {
    let project = Project::new(LATENCY);
    let row = |patch: Option<String>| json!({"instance_id": "tiny", "model_name_or_path": "m", "model_patch": patch});
    let keyed = json!({"tiny": {"model_name_or_path": "m", "model_patch": "prose"}, "other": {"model_patch": null}});
    write(
        &project.path("tries/2.jsonl"),
        row(Some(project.steps(1))).to_string(),
    );
    write(
        &project.path("tries/9.json"),
        format!("{:#}", json!([row(None)])),
    );
    write(&project.path("tries/10.json"), format!("{keyed:#}"));
    let expected = ["m/m 0 measure", "m/m 1 empty_patch", "m/m 2 patch_failed"];
    assert_eq!(read(&project, &["tries"]), expected);
    assert_eq!(
        read(
            &project,
            &["tries/2.jsonl", "tries/9.json", "tries/10.json"]
        ),
        expected
    );
}

#[test]
fn iso_benchs_folders_are_read_with_any_file_missing() {
    let project = Project::new(LATENCY);
    let (patch, human) = (
        project.steps(1),
        git_line(&project.path("repo"), &["rev-parse", "main"]),
    );
    let journal = |commit: &str| {
        json!({"commits": {"human": commit}, "run_metadata": {"agent": "noted"}}).to_string()
    };
    for (path, contents) in [
        (
            "all/pass_at_k/a/m/vllm/tiny/s3/model_patch.diff",
            patch.clone(),
        ),
        (
            "all/pass_at_k/a/m/vllm/other/s4/model_patch.diff",
            patch.clone(),
        ),
        (
            "all/runs/sglan/b/n/2026-01-02_10-00-00_s5/tiny/model_patch.diff",
            patch.clone(),
        ),
        (
            "all/runs/sglan/c/n/2026-01-02_10-00-00/renumbered/journal.json",
            journal(&human),
        ),
        (
            "all/runs/sglan/c/n/2026-01-03_10-00-00/tiny/journal.json",
            journal("0123456789"),
        ),
    ] {
        write(&project.path(path), contents);
    }
    assert_eq!(
        read(&project, &["all"]),
        ["a/m 3 measure", "b/n 5 measure", "noted/n 0 empty_patch"]
    );
    assert_eq!(
        read(&project, &["all/pass_at_k/a/m/vllm/tiny"]),
        ["a/m 3 measure"]
    );
}

#[test]
fn a_folder_of_diffs_is_read_in_natural_order() {
    let project = Project::new(LATENCY);
    for (name, contents) in [
        ("try10.diff", String::new()),
        ("try9.patch", project.steps(1)),
        ("notes.txt", "x".into()),
    ] {
        write(&project.path("mine").join(name), contents);
    }
    assert_eq!(
        read(&project, &["mine"]),
        ["mine/unknown 0 measure", "mine/unknown 1 empty_patch"]
    );
}

#[test]
fn parquet_from_pyarrow_is_read_and_what_was_left_out_is_counted() {
    let project = Project::new(LATENCY);
    let ran = Ran::from(
        dry_run(
            &project,
            "vllm_core-0004",
            &[fixture("parquet").to_str().unwrap()],
        )
        .args(["--samples", "8"]),
    );
    for warning in [
        "only 4 of the 8",
        "1 row(s) have this task's id but another",
        "1 duplicate",
        "1 sample(s) have no human_commit",
    ] {
        assert!(ran.stderr.contains(warning), "{}", ran.stderr);
    }
    assert_eq!(samples(ran), PARQUET_SAMPLES);

    write(
        &project.path("cut.parquet"),
        &std::fs::read(fixture("parquet/shard.parquet")).unwrap()[..500],
    );
    Ran::from(&mut dry_run(&project, "task.toml", &["cut.parquet"]))
        .assert_refused("cut.parquet is not a valid list of patches: it is damaged");
}

#[test]
fn the_hub_is_paged_through_waited_for_cached_and_then_not_needed() {
    let (project, mut hub) = (Project::new(LATENCY), Hub::start());
    let publish = |name: &str| {
        let path = hub.path(&format!(
            "datasets/Inferencebench/pass-at-k-samples/data/{name}.parquet"
        ));
        write(
            &path,
            std::fs::read(fixture(&format!("parquet/{name}.parquet"))).unwrap(),
        );
    };
    let fetch = |hub: &Hub| Ran::from(hub.serve(&mut dry_run(&project, "vllm-b55ed6ef", &[])));
    write(
        &hub.path("datasets/Inferencebench/pass-at-k-samples/README.md"),
        "",
    );
    publish("one_row");
    publish("null_patch");
    write(&hub.path("busy"), "");
    assert_eq!(
        samples(fetch(&hub)),
        ["agent/model 0 measure", "agent/model 1 empty_patch"]
    );
    assert!(hub.requests().contains("429 GET /datasets"));

    std::fs::remove_file(hub.path("busy")).unwrap();
    publish("shard");
    assert_eq!(samples(fetch(&hub)), PARQUET_SAMPLES);
    let requests = hub.requests();
    assert!(
        requests.contains("cursor=4")
            && requests.contains("shard")
            && !requests.contains("one_row"),
        "{requests}"
    );
    Ran::from(hub.serve(&mut dry_run(
        &project,
        "task.toml",
        &["hf://datasets/no/such"],
    )))
    .assert_refused("no such repository");

    write(
        &hub.path("datasets/Inferencebench/pass-at-k-samples/data/bad.parquet"),
        "x",
    );
    assert!(
        fetch(&hub)
            .exits(0)
            .stderr
            .contains("1 unreadable row(s) or file(s) were left out, such as data/bad.parquet")
    );

    hub.stop();
    let offline = fetch(&hub);
    assert!(
        offline.stderr.contains("using the copy"),
        "{}",
        offline.stderr
    );
    assert_eq!(samples(offline), PARQUET_SAMPLES);
}
