//! The models and data files that a task needs, fetched from a stand-in for the Hub.

use std::fs;
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::support::*;

const DATA_ON_HUB: &str = "datasets/acme/sets/deep/one.txt";

/// Prints the contents of the model's files and of the data file, as a launch sees them.
const PRINT_ASSETS: &str = "\
import glob, os
snapshots = os.environ['HF_HUB_CACHE'] + '/models--acme--gated/snapshots'
files = glob.glob(snapshots + '/*/**/*.*', recursive=True)
data = open(os.environ['EVALK_DATA'] + '/set.txt').read()
print('saw', *sorted(open(file).read() for file in files), data)";

/// Each of the model's files holds its own name.
fn hub_with_assets() -> Hub {
    let hub = Hub::start();
    for name in [
        "config.json",
        "model.safetensors",
        "pytorch_model.bin",
        "original/weights.pth",
    ] {
        write(&hub.path(&format!("models/acme/gated/{name}")), name);
    }
    write(&hub.path(DATA_ON_HUB), "data");
    hub
}

fn needing_assets(project: Project) -> Project {
    let sha256 = hex::encode(Sha256::digest("data"));
    let assets = format!(
        "models = ['acme/gated']\n\
         [[data]]\nsource = 'hf://{DATA_ON_HUB}'\nfile = 'set.txt'\nsha256 = '{sha256}'\n"
    );
    project
        .edit_task("[env]", &format!("{assets}[env]"))
        .set_patches(&[project.append(CORE, PRINT_ASSETS)]);
    project
}

fn with_token(token: &str, hub: &Hub, command: &mut Command) -> Ran {
    Ran::from(hub.serve(command).env("HF_TOKEN", token))
}

fn run(project: &Project, hub: &Hub) -> Ran {
    with_token("hf_right", hub, project.run_command().arg("--remeasure"))
}

fn doctor(project: &Project, hub: &Hub, token: &str) -> Ran {
    let arguments = ["doctor", "--task", "task.toml", "--executor", "process"];
    with_token(token, hub, &mut project.command(&arguments))
}

fn output_of_sample(project: &Project) -> String {
    project.evalk(&["logs", "--sample", "0"]).stdout
}

#[test]
fn assets_are_fetched_once_and_the_token_is_stored_nowhere() {
    for project in Project::under_both_executors(LATENCY).map(needing_assets) {
        let hub = hub_with_assets();
        let first = run(&project, &hub).exits(0);
        assert!(output_of_sample(&project).contains("saw config.json model.safetensors data\n"));
        assert_eq!(
            project.rows()[0]["model_revisions"][0],
            format!("acme/gated@{}", "c".repeat(40))
        );

        assert!(!first.stderr.contains("hf_right"));
        let mut search = Command::new("grep");
        search.args(["-r", "hf_right"]).arg(project.path("home"));
        Ran::from(&mut search).exits(1);

        let _first_requests = hub.requests();
        run(&project, &hub).exits(0);
        assert_eq!(hub.requests(), "");
    }
}

#[test]
fn dummy_weights_need_only_the_configuration() {
    let project = needing_assets(Project::new(LATENCY));
    let hub = hub_with_assets();
    project.edit_task("latency.py", "latency.py --load-format dummy");
    run(&project, &hub).exits(0);
    assert!(output_of_sample(&project).contains("saw config.json data\n"));
}

#[test]
fn a_gated_model_or_a_wrong_file_is_the_hosts_fault() {
    let project = needing_assets(Project::new(LATENCY));
    let hub = hub_with_assets();

    let no_token = doctor(&project, &hub, "").exits(1);
    assert!(no_token.stderr.contains("not ready: token, gated model"));
    assert!(no_token.stdout.contains("accept its terms"));
    let wrong_token = doctor(&project, &hub, "hf_wrong").exits(1);
    assert!(wrong_token.stderr.contains("not ready: gated model\n"));
    doctor(&project, &hub, "hf_right").exits(0);

    Ran::from(hub.serve(&mut project.run_command())).exits(1);
    assert_eq!(outcomes(&project.rows()), ["infra_error gated_model"]);

    write(&hub.path(DATA_ON_HUB), "other data");
    let ran = with_token("hf_right", &hub, &mut project.run_command()).exits(1);
    assert!(
        ran.stderr.contains("cannot fetch set.txt: its SHA-256 is"),
        "{}",
        ran.stderr
    );
    let kept_files = fs::read_dir(project.path("home/data")).unwrap();
    assert_eq!(kept_files.count(), 0);
}

#[test]
fn an_asset_that_cannot_be_fetched_comes_with_what_to_do() {
    let hub = hub_with_assets();
    write(&hub.path("datasets/acme/sets/two.txt"), "other data");

    for (from, to, remedy) in [
        ("acme/gated", "acme/absent", "; check its name in the task"),
        ("deep/one.txt", "absent", "; check its name in the task"),
        ("deep/one.txt", "two.txt", "; correct `data.source` or"),
        ("hf://datasets", "absent", "; check `data.source`"),
    ] {
        let project = needing_assets(Project::new(LATENCY));
        project.edit_task(from, to);
        let ran = run(&project, &hub).exits(1);
        assert!(ran.stderr.contains(remedy), "{}", ran.stderr);
    }

    let project = needing_assets(Project::new(LATENCY));
    let refused = with_token("hf_wrong", &hub, &mut project.run_command()).exits(1);
    assert!(refused.stderr.contains("; accept its terms on the Hub"));
    let offline = Ran::from(&mut project.run_command()).exits(1);
    assert!(offline.stderr.contains("; check the network"));
}

#[test]
fn a_download_that_breaks_off_is_begun_again() {
    let project = needing_assets(Project::new(LATENCY));
    let hub = hub_with_assets();
    write(&hub.path("cut"), "");
    run(&project, &hub).exits(0);
    assert!(output_of_sample(&project).contains("saw config.json model.safetensors data\n"));
}

#[test]
fn a_container_reads_a_model_by_its_folder_whoever_owns_it_and_whatever_the_umask() {
    let Some(image) = docker_image() else { return };
    let hub = hub_with_assets();
    let project = needing_assets(Project::with_image(Some(image), LATENCY));
    let read = "import os; print('saw', open(os.environ['EVALK_MODEL'] + '/config.json').read())";
    project.set_patches(&[project.append(CORE, read)]);
    run(&project, &hub).exits(0);

    // Root's own files would be open to the container in any case.
    let close = "chmod -R o= \"$0\"; [ $(id -u) != 0 ] || chown -R 4242:4242 \"$0\"";
    Ran::from(
        Command::new("sh")
            .args(["-c", close])
            .arg(hub.path("cache")),
    )
    .exits(0);
    run(&project, &hub).exits(0);
    assert_eq!(project.rows()[0]["status"], "success");
    assert!(output_of_sample(&project).contains("saw config.json"));
}
