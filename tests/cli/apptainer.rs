//! What only the Apptainer executor does. `slurm.rs` runs it under Slurm.

use serde_json::json;

use crate::support::*;

/// Prints what the server's process can see and change.
const LOOK_AROUND: &str = "\
import os
status = dict(line.split(':\\t') for line in open('/proc/self/status') if ':\\t' in line)
links = [line.split(':')[0].strip() for line in open('/proc/net/dev') if ':' in line]
data = os.environ['EVALK_DATA'] + '/set.txt'
print('saw', links, int(status['CapEff'], 16), open(data).read(), open('/made').read().strip(), 'HF_TOKEN' in os.environ)
print('host', os.path.exists(HOST_FOLDER))
for path in ['/proc/1/fd/1', '/made', data, os.environ['EVALK_FILES'] + '/own.txt']:
    try:
        open(path, 'a')
        print('opened', path)
    except OSError:
        pass
STEPS = 10";

#[test]
fn a_server_and_its_client_share_a_loopback_and_reach_nothing_else() {
    let body = format!("setup = ['echo setup > /made']\n{SERVING}files = ['own.txt']\n");
    let Some(project) = Project::under_apptainer(&body) else {
        return;
    };
    write(&project.path("own.txt"), "");
    write(&project.path("home/data/set.txt"), "data");
    let host_folder = env!("CARGO_MANIFEST_DIR");
    let look = LOOK_AROUND.replace("HOST_FOLDER", &format!("{host_folder:?}"));
    project.set_patches(&[
        project.append(CORE, &look),
        project.append(CORE, "raise ValueError"),
    ]);

    // A cluster's module may ask for a mount in every container.
    let mut run = project.run_command();
    run.env("APPTAINER_BIND", host_folder);
    Ran::from(run.env("HF_TOKEN", "hf_secret")).exits(0);

    let rows = project.rows();
    assert_eq!(
        outcomes(&rows),
        ["pass reaches_human", "benchmark_failed server_crashed"]
    );
    assert_eq!(
        [&rows[0]["executor"], &rows[0]["isolation"]],
        ["apptainer", "container"]
    );
    assert_eq!(
        rows[0]["flags"],
        json!([
            "unchecked",
            "timed_unchecked",
            "unseeded",
            "refers_to_harness"
        ])
    );
    let log = project.evalk(&["logs", "--sample", "0"]).stdout;
    assert!(
        log.contains("saw ['lo'] 0 data setup False\nhost False\n"),
        "{log}"
    );
    assert!(!log.contains("opened"), "{log}");

    // Without Docker, the image that was fetched is used, and its results still hold.
    let again = Ran::from(run.env("DOCKER_HOST", "unix:///nowhere")).exits(0);
    assert!(
        again.stderr.contains("2 sample(s) have a stored result"),
        "{}",
        again.stderr
    );
}

#[test]
fn a_host_without_apptainer_and_a_task_with_a_dockerfile_are_told_what_to_do() {
    let Some(project) = Project::under_apptainer(&format!("dockerfile = 'Dockerfile'\n{LATENCY}"))
    else {
        return;
    };
    write(&project.path("Dockerfile"), "FROM scratch");
    project.set_patches(&[project.steps(10)]);
    Ran::from(project.run_command().env("PATH", "")).assert_refused("cannot start apptainer");

    let stderr = project.run().exits(1).stderr;
    assert!(
        stderr.contains("cannot run the task's Dockerfile"),
        "{stderr}"
    );
}
