//! Slots with GPUs, and their telemetry, against a stand-in for NVML.

use std::collections::BTreeSet;
use std::process::Child;
use std::time::Duration;
use std::{fs, process, thread};

use serde_json::json;

use crate::support::*;

/// Prints the launch's GPU, and whether it may use the core that `nvml.c` puts near that GPU.
const PRINT_SLOT: &str = "\
import os
gpu = os.environ['CUDA_VISIBLE_DEVICES']
print('on', gpu, 1 - int(gpu) in os.sched_getaffinity(0))
";

fn project_with_a_gpu(body: &str) -> Project {
    let project = Project::new(body);
    project.edit_task("gpus = 0", "gpus = 1");
    project
}

fn status(project: &Project) -> String {
    project.evalk(&["status"]).stdout
}

/// The distinct lines that [`PRINT_SLOT`] printed in a task's launches.
fn slots_seen(project: &Project, task: &str) -> Vec<String> {
    let logs = project.evalk(&["logs", "--task", task, "--all"]).exits(0);
    let lines = logs.stdout.lines().filter(|line| line.starts_with("on "));
    let distinct: BTreeSet<&str> = lines.collect();
    distinct.into_iter().map(String::from).collect()
}

#[test]
fn tasks_run_side_by_side_each_on_one_gpu_and_the_cores_near_it() {
    let project = project_with_a_gpu(LATENCY);
    let gpus = Gpus::new();
    project
        .add_files(&[("engine/__init__.py", PRINT_SLOT)])
        .add_task("other");
    let markers = [marker("first-gpu"), marker("second-gpu")];
    project
        .set_patches(&[project.gated(&markers[0])])
        .add_patches("other", "a", &[project.gated(&markers[1])]);

    let sweep = spawn(gpus.serve(&mut project.sweep(&["--spare-cores", "0"])));
    wait_until("both run at once", || {
        markers.iter().all(|marker| is_running(marker))
    });
    project.open_gate();
    finish(sweep).exits(0);

    let mut seen = [slots_seen(&project, "tiny"), slots_seen(&project, "other")];
    seen.sort();
    assert_eq!(seen, [["on 0 True"], ["on 1 True"]]);
}

fn run_on_gpu_1(project: &Project, gpus: &Gpus) -> Child {
    let mut run = project.run_command();
    run.args(["--gpus", "1", "--spare-cores", "0"]);
    spawn(gpus.serve(&mut run))
}

#[test]
fn two_processes_never_share_a_gpu() {
    let first = project_with_a_gpu(LATENCY);
    let second = project_with_a_gpu(LATENCY);
    let gpus = Gpus::new();
    let marker = marker("shared-gpu");
    first.set_patches(&[first.gated(&marker)]);
    second.set_patches(&[second.steps(10)]);

    let holder = run_on_gpu_1(&first, &gpus);
    wait_until("the first runs", || is_running(&marker));
    let waiter = run_on_gpu_1(&second, &gpus);
    wait_until("the second waits", || {
        status(&second).contains("waiting for a slot")
    });
    first.open_gate();
    finish(holder).exits(0);
    finish(waiter).exits(0);

    let holders_last = first.sql("SELECT max(started_at) FROM launches");
    let waiters_first = second.sql("SELECT min(started_at) FROM launches");
    assert!(holders_last[0][0].as_str() < waiters_first[0][0].as_str());
}

#[test]
fn a_gpu_that_the_host_does_not_have_is_refused() {
    let project = project_with_a_gpu(LATENCY);
    let gpus = Gpus::new();
    project.set_patches(&[project.steps(10)]);
    for id in ["7", "GPU-absent"] {
        let mut run = project.run_command();
        Ran::from(gpus.serve(run.args(["--gpus", id])))
            .assert_refused(&format!("this host has no GPU `{id}`"));
    }
}

#[test]
fn the_process_executor_invents_no_gpu() {
    let project = project_with_a_gpu(LATENCY);
    project.set_patches(&[project.steps(10)]);
    Ran::from(project.run_command().args(["--gpus", "99"]))
        .assert_refused("this host has no GPU `99`");
}

#[test]
fn a_launch_waits_for_the_gpus_memory() {
    let project = project_with_a_gpu(LATENCY);
    let gpus = Gpus::new();
    project.set_patches(&[project.steps(10)]);
    write(&gpus.path("memory_mib"), "70000");

    let run = spawn(gpus.serve(&mut project.run_command()));
    wait_until("the first launch is due", || {
        status(&project).contains("parent: untimed launch")
    });
    thread::sleep(Duration::from_secs(2));
    assert_eq!(project.count("launches WHERE phase <> 'build'"), 0);

    write(&gpus.path("memory_mib"), "100");
    finish(run).exits(0);
}

/// Python for a patch that gains, and that tells the stand-in what to report of each launch.
///
/// The first timed launch is throttled, and the second meets `intruder` on its GPU. The other
/// launches meet only their own process, which must not count as an intruder.
fn disturbing_code(intruder: u32) -> String {
    format!(
        "\
import os, pathlib
folder = pathlib.Path(os.environ['NVML_STAND_IN'])
STEPS = 10
(folder / 'count').open('a').write('x')
turn = len((folder / 'count').read_text())
(folder / 'throttle').write_text('64' if turn == 2 else '4')
(folder / 'process').write_text(str({intruder} if turn == 3 else os.getpid()))
(folder / 'while').write_text(str(os.getpid()))"
    )
}

fn is_in_host_pid_namespace() -> bool {
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap();
    namespace.ends_with("pid:[4026531836]")
}

#[test]
fn telemetry_is_stored_and_a_disturbed_launch_is_repeated() {
    // A launch must last long enough for the GPU to be read.
    let project = project_with_a_gpu(&SERVING.replace(
        "command = 'python3 bench/serve.py",
        "command = 'sleep 0.6; python3 bench/serve.py",
    ));
    let gpus = Gpus::new();
    let intruder = process::id();
    project.set_patches(&[project.append(CORE, &disturbing_code(intruder))]);
    Ran::from(gpus.serve(&mut project.run_command())).exits(0);

    let row = &project.rows()[0];
    assert_eq!(row["verdict"], json!("pass"));
    assert_eq!(row["launches"], json!(2));
    assert_eq!(row["gpu_driver"], json!("570.00"));
    assert_eq!(row["gpu_power_w"], json!(250.0));
    assert_eq!(row["tokens_per_joule"], json!(0.4));

    let logs = project.evalk(&["logs", "--sample", "0", "--all", "--json"]);
    let logs = logs.json();
    let launches = logs[0]["launches"].as_array().unwrap();
    let errors: Vec<&str> = launches
        .iter()
        .filter_map(|launch| launch["error"].as_str())
        .collect();
    let mut expected = vec!["the GPU was throttled (hw_thermal_slowdown)".to_owned()];
    // In a container, NVML's numbers for processes mean nothing to evalk.
    if is_in_host_pid_namespace() {
        expected.push(format!("another process ({intruder}) was on the GPU"));
    }
    assert_eq!(errors, expected);

    let telemetry = &launches.last().unwrap()["telemetry"];
    assert_eq!(
        telemetry["gpu_utilisation_percent"],
        json!({"avg": 90.0, "max": 90.0})
    );
    assert_eq!(telemetry["gpu_throttle_reasons"], json!(["sw_power_cap"]));
}

#[test]
fn a_mig_instance_is_found_by_its_uuid() {
    let project = project_with_a_gpu(LATENCY);
    let gpus = Gpus::new();
    let print_gpu = "import os\nprint('on', os.environ['CUDA_VISIBLE_DEVICES'])\n";
    project.add_files(&[("engine/__init__.py", print_gpu)]);
    project.set_patches(&[project.steps(10)]);

    let mut run = project.run_command();
    Ran::from(gpus.serve(run.args(["--gpus", "MIG-absent"]))).assert_refused("no GPU `MIG-absent`");
    let mut run = project.run_command();
    Ran::from(gpus.serve(run.env("CUDA_VISIBLE_DEVICES", "MIG-instance"))).exits(0);
    assert_eq!(slots_seen(&project, "tiny"), ["on MIG-instance"]);
    assert_eq!(project.rows()[0]["gpu"], "NVIDIA H100 stand-in");
}
