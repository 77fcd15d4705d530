//! The user's own settings for Docker, and engines that are set up otherwise than this host's.

use std::fs;
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::*;

/// See `docker_stand_in.py`.
struct Engine {
    _server: Helper,
    folder: TempDir,
}

impl Engine {
    fn with_changes(changes: &str) -> Self {
        let folder = TempDir::new().unwrap();
        write(&folder.path().join("changes"), changes);
        Self {
            _server: Helper::python("docker_stand_in.py", folder.path()),
            folder,
        }
    }

    fn address(&self) -> String {
        format!("unix://{}/engine.sock", self.folder.path().display())
    }

    fn requests(&self) -> String {
        fs::read_to_string(self.folder.path().join("requests")).unwrap()
    }
}

fn with_config(project: &Project, config: serde_json::Value, mut command: Command) -> Command {
    write(&project.path("docker/config.json"), config.to_string());
    command.env("DOCKER_CONFIG", project.path("docker"));
    command
}

#[test]
fn the_current_context_names_the_engine_and_its_login_goes_with_a_pull() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    project.edit_task(image, "localhost:1/private");
    project.set_patches(&[project.steps(10)]);
    let engine = Engine::with_changes("");
    let context = hex::encode(Sha256::digest("lab"));
    write(
        &project.path(&format!("docker/contexts/meta/{context}/meta.json")),
        json!({"Name": "lab", "Endpoints": {"docker": {"Host": engine.address()}}}).to_string(),
    );

    // The login is `user:secret`.
    let auths = json!({"localhost:1": {"auth": "dXNlcjpzZWNyZXQ="}});
    let config = json!({"currentContext": "lab", "auths": auths});
    let mut run = with_config(&project, config, project.run_command());
    Ran::from(run.env_remove("DOCKER_HOST")).exits(1);

    let requests = engine.requests();
    let mut headers = requests.lines();
    let login = headers.find_map(|line| line.strip_prefix("x-registry-auth: "));
    let decode = "import base64, sys; print(base64.b64decode(sys.argv[1]).decode())";
    let login = Ran::from(Command::new("python3").args(["-c", decode, login.unwrap()])).json();
    assert_eq!([&login["username"], &login["password"]], ["user", "secret"]);

    Ran::from(run.env("DOCKER_CONTEXT", "gone")).assert_refused("has no context `gone`");
}

#[test]
fn a_build_gets_the_proxies_that_docker_was_given() {
    let Some(image) = docker_image() else { return };
    let setup = "setup = ['echo through $https_proxy']\n";
    let project = Project::with_image(Some(image), &format!("{setup}{LATENCY}"));
    project.make_unique().set_patches(&[project.steps(10)]);

    let config = json!({"proxies": {"default": {"httpsProxy": "http://127.0.0.1:3128"}}});
    Ran::from(&mut with_config(&project, config, project.run_command())).exits(0);
    let log = project.evalk(&["logs", "--arm", "parent", "--all"]).stdout;
    assert!(log.contains("\nthrough http://127.0.0.1:3128"), "{log}");
}

#[test]
fn an_engine_that_cannot_pin_is_named_by_the_doctor_and_flagged_in_results() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    project.set_patches(&[project.steps(10)]);
    let rootless = Engine::with_changes("\"CPUSet\":true, => ");

    let mut doctor = project.command(&["doctor"]);
    let findings = Ran::from(doctor.env("DOCKER_HOST", rootless.address())).stdout;
    assert!(findings.contains("delegate `cpuset`"), "{findings}");

    Ran::from(project.run_command().env("DOCKER_HOST", rootless.address())).exits(0);
    assert_eq!(
        project.rows()[0]["flags"],
        json!(["unchecked", "not_pinned", "same_process"])
    );
}

#[test]
fn podman_is_asked_for_gpus_through_the_container_device_interface() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    project.edit_task("gpus = 0", "gpus = 1");
    project.set_patches(&[project.steps(10)]);
    let podman = Engine::with_changes("\"Name\":\"Engine\" => \"Name\":\"Podman\"");

    // The engine behind the stand-in has no such device, and says so.
    let gpus = Gpus::new();
    let mut run = project.run_command();
    let ran = Ran::from(gpus.serve(run.env("DOCKER_HOST", podman.address()))).exits(1);
    assert!(ran.stderr.to_lowercase().contains("cdi"), "{}", ran.stderr);
}
