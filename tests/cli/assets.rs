//! Models and data sets.

use sha2::{Digest, Sha256};

use crate::support::*;

const LOOK: &str = "import glob, os\n\
    files = glob.glob(os.environ['HF_HUB_CACHE'] + '/models--acme--gated/snapshots/*/**/*.*', recursive=True)\n\
    print('saw', *sorted(open(file).read() for file in files), open(os.environ['EVALK_DATA'] + '/set.txt').read())";

fn hub() -> Hub {
    let hub = Hub::start();
    for name in [
        "config.json",
        "model.safetensors",
        "pytorch_model.bin",
        "original/weights.pth",
    ] {
        write(&hub.path(&format!("models/acme/gated/{name}")), name);
    }
    write(&hub.path("datasets/acme/sets/deep/one.txt"), "data");
    hub
}

fn needing_assets(project: Project) -> Project {
    let sha256 = hex::encode(Sha256::digest("data"));
    let data = format!(
        "[[data]]\nsource = 'hf://datasets/acme/sets/deep/one.txt'\nfile = 'set.txt'\nsha256 = '{sha256}'\n"
    );
    project
        .edit_task("[env]", &format!("models = ['acme/gated']\n{data}[env]"))
        .set_patches(&[project.append(CORE, LOOK)]);
    project
}

#[test]
fn assets_are_fetched_once_and_the_token_is_stored_nowhere() {
    for project in Project::under_both_executors(LATENCY).map(needing_assets) {
        let hub = hub();
        let run = || {
            Ran::from(
                hub.serve(project.run_command().arg("--remeasure"))
                    .env("HF_TOKEN", "hf_right"),
            )
            .exits(0)
        };
        assert!(!run().stderr.contains("hf_right"));
        assert!(
            project
                .evalk(&["logs", "--sample", "0"])
                .stdout
                .contains("saw config.json model.safetensors data\n")
        );
        assert_eq!(
            project.rows()[0]["model_revisions"][0],
            format!("acme/gated@{}", "c".repeat(40))
        );
        Ran::from(
            std::process::Command::new("grep")
                .args(["-r", "hf_right"])
                .arg(project.path("home")),
        )
        .exits(1);

        hub.requests();
        run();
        assert_eq!(hub.requests(), "");
    }
}

#[test]
fn dummy_weights_need_only_the_configuration() {
    let (project, hub) = (needing_assets(Project::new(LATENCY)), hub());
    project.edit_task("latency.py", "latency.py --load-format dummy");
    Ran::from(
        hub.serve(&mut project.run_command())
            .env("HF_TOKEN", "hf_right"),
    )
    .exits(0);
    assert!(
        project
            .evalk(&["logs", "--sample", "0"])
            .stdout
            .contains("saw config.json data\n")
    );
}

#[test]
fn a_gated_model_or_a_wrong_file_is_the_hosts_fault() {
    let (project, hub) = (needing_assets(Project::new(LATENCY)), hub());
    let doctor = |token| {
        let mut command =
            project.command(&["doctor", "--task", "task.toml", "--executor", "process"]);
        Ran::from(hub.serve(&mut command).env("HF_TOKEN", token))
    };
    let lacking = doctor("").exits(1);
    assert!(
        lacking.stderr.contains("not ready: token, gated model")
            && lacking.stdout.contains("accept its terms")
    );
    assert!(
        doctor("hf_wrong")
            .exits(1)
            .stderr
            .contains("not ready: gated model\n")
    );
    doctor("hf_right").exits(0);

    Ran::from(hub.serve(&mut project.run_command())).exits(1);
    assert_eq!(outcomes(&project.rows()), ["infra_error gated_model"]);
    write(&hub.path("datasets/acme/sets/deep/one.txt"), "other data");
    let ran = Ran::from(
        hub.serve(&mut project.run_command())
            .env("HF_TOKEN", "hf_right"),
    )
    .exits(1);
    assert!(
        ran.stderr.contains("cannot fetch set.txt: its SHA-256 is"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        std::fs::read_dir(project.path("home/data"))
            .unwrap()
            .count(),
        0
    );
}
