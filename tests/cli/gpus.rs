//! Slots with GPUs, and their telemetry, against a stand-in for NVML.

use serde_json::json;

use crate::support::*;

fn project(body: &str) -> Project {
    let project = Project::new(body);
    project.edit_task("gpus = 0", "gpus = 1");
    project
}

fn launches(project: &Project) -> Vec<serde_json::Value> {
    project
        .evalk(&["logs", "--sample", "0", "--all", "--json"])
        .json()[0]["launches"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn tasks_run_side_by_side_each_on_one_gpu_and_the_cores_near_it() {
    let (project, gpus) = (project(LATENCY), Gpus::new());
    let tell = "import os\nprint('on', os.environ['CUDA_VISIBLE_DEVICES'], 1 - int(os.environ['CUDA_VISIBLE_DEVICES']) in os.sched_getaffinity(0))\n";
    project
        .add_files(&[("engine/__init__.py", tell)])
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
    let mut seen = ["tiny", "other"].map(|task| {
        let log = project
            .evalk(&["logs", "--task", task, "--all"])
            .exits(0)
            .stdout;
        Vec::from_iter(
            log.lines()
                .filter(|line| line.starts_with("on "))
                .map(String::from)
                .collect::<std::collections::BTreeSet<_>>(),
        )
    });
    seen.sort();
    assert_eq!(seen, [["on 0 True"], ["on 1 True"]]);
}

#[test]
fn two_processes_never_share_a_gpu() {
    let (first, second, gpus, marker) = (
        project(LATENCY),
        project(LATENCY),
        Gpus::new(),
        marker("shared-gpu"),
    );
    let start = |project: &Project| {
        spawn(
            gpus.serve(
                project
                    .run_command()
                    .args(["--gpus", "1", "--spare-cores", "0"]),
            ),
        )
    };
    let holder = start(first.set_patches(&[first.gated(&marker)]));
    wait_until("the first runs", || is_running(&marker));
    let waiter = start(second.set_patches(&[second.steps(10)]));
    wait_until("the second waits", || {
        second
            .evalk(&["status"])
            .stdout
            .contains("waiting for a slot")
    });
    first.open_gate();
    finish(holder).exits(0);
    finish(waiter).exits(0);
    let [last, next] = [(&first, "max"), (&second, "min")]
        .map(|(project, which)| project.sql(&format!("SELECT {which}(started_at) FROM launches")));
    assert!(last[0][0].as_str() < next[0][0].as_str());
}

#[test]
fn a_launch_waits_for_the_gpus_memory() {
    let (project, gpus) = (project(LATENCY), Gpus::new());
    write(&gpus.path("memory_mib"), "70000");
    let run = spawn(gpus.serve(&mut project.set_patches(&[project.steps(10)]).run_command()));
    wait_until("the first launch is due", || {
        project
            .evalk(&["status"])
            .stdout
            .contains("parent: untimed launch")
    });
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(project.count("launches WHERE phase <> 'build'"), 0);
    write(&gpus.path("memory_mib"), "100");
    finish(run).exits(0);
}

#[test]
fn telemetry_is_stored_and_a_disturbed_launch_is_repeated() {
    let (project, gpus) = (
        project(&SERVING.replace(
            "command = 'python3 bench/serve.py",
            "command = 'sleep 0.6; python3 bench/serve.py",
        )),
        Gpus::new(),
    );
    // The sample's first timed launch is throttled, its second meets this very process, and its own never count.
    let disturb = format!(
        "import os, pathlib\nfolder = pathlib.Path(os.environ['NVML_STAND_IN'])\nSTEPS = 10\n\
         (folder / 'count').open('a').write('x')\nturn = len((folder / 'count').read_text())\n\
         (folder / 'throttle').write_text('64' if turn == 2 else '4')\n\
         (folder / 'process').write_text(str({} if turn == 3 else os.getpid()))\n\
         (folder / 'while').write_text(str(os.getpid()))",
        std::process::id()
    );
    Ran::from(
        gpus.serve(
            &mut project
                .set_patches(&[project.append(CORE, &disturb)])
                .run_command(),
        ),
    )
    .exits(0);
    let row = &project.rows()[0];
    assert_eq!(
        (&row["verdict"], &row["launches"], &row["gpu_driver"]),
        (&json!("pass"), &json!(2), &json!("570.00"))
    );
    assert_eq!(
        (&row["gpu_power_w"], &row["tokens_per_joule"]),
        (&json!(250.0), &json!(0.4))
    );

    let launches = launches(&project);
    let errors: Vec<_> = launches
        .iter()
        .filter_map(|launch| launch["error"].as_str())
        .collect();
    assert_eq!(errors[0], "the GPU was throttled (hw_thermal_slowdown)");
    // In a container, NVML's numbers for processes mean nothing to evalk.
    let is_host = std::fs::read_link("/proc/self/ns/pid")
        .unwrap()
        .ends_with("pid:[4026531836]");
    assert_eq!(
        errors[1..],
        [format!(
            "another process ({}) was on the GPU",
            std::process::id()
        )][..usize::from(is_host)]
    );
    let telemetry = &launches.last().unwrap()["telemetry"];
    assert_eq!(
        telemetry["gpu_utilisation_percent"],
        json!({"avg": 90.0, "max": 90.0})
    );
    assert_eq!(telemetry["gpu_throttle_reasons"], json!(["sw_power_cap"]));
}
