//! Sweeps on a real Slurm, which each test starts for itself.

use std::process::{Child, Command};

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// A Slurm of one node with two GPUs. See `slurm.sh`.
struct Cluster {
    daemons: Helper,
    folder: TempDir,
}

impl Cluster {
    /// `None` if Slurm is not installed.
    fn start() -> Option<Self> {
        let versions = "PATH=$PATH:/usr/sbin; slurmctld -V && slurmd -V && munged --version";
        if !has("sh", &["-c", versions]) {
            return None;
        }
        let folder = TempDir::new().unwrap();
        let mut script = Command::new("bash");
        script.arg(fixture("slurm.sh")).arg(folder.path());
        Some(Self {
            daemons: Helper::start(&mut script),
            folder,
        })
    }

    fn serve<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("SLURM_CONF", self.folder.path().join("slurm.conf"))
    }

    /// Runs one of Slurm's own commands, and returns what it printed.
    fn ask(&self, line: &str) -> String {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        Ran::from(self.serve(&mut command)).exits(0).stdout
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.daemons.hang_up();
    }
}

fn sweep_on_gpus(project: &Project, cluster: &Cluster, gpus: &Gpus) -> Command {
    let mut sweep = project.sweep(&["--slurm", "--partition", "test", "--account", "lab"]);
    sweep.args(["--time", "9", "--gpu-type", "h100"]);
    cluster.serve(&mut sweep);
    gpus.serve(&mut sweep);
    sweep
}

fn rows_in_each_table(project: &Project) -> [u64; 5] {
    ["runs", "launches", "steps", "samples", "blobs"].map(|table| project.count(table))
}

#[test]
fn each_job_gets_only_its_own_gpu_and_merging_twice_changes_nothing() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let project = Project::new(LATENCY);
    let gpus = Gpus::new();
    let print_gpu = "import os\nprint('on', os.environ['CUDA_VISIBLE_DEVICES'])\n";
    // Both a shell and sbatch would expand parts of this id.
    let awkward_id = "$(touch x) %j";
    project
        .add_files(&[("engine/__init__.py", print_gpu)])
        .edit_task("gpus = 0", "gpus = 1")
        .add_task(awkward_id);
    let markers = [marker("first-job"), marker("second-job")];
    project
        .set_patches(&[project.gated(&markers[0])])
        .add_patches(awkward_id, "a", &[project.gated(&markers[1])]);

    Ran::from(sweep_on_gpus(&project, &cluster, &gpus).arg("--detach")).exits(0);
    wait_until("both jobs run", || {
        markers.iter().all(|marker| is_running(marker))
    });
    // Some releases of Slurm write `gres/` for `gres:`.
    let queue = cluster.ask("squeue --noheader --format=%K,%a,%l,%b --sort=i");
    assert_eq!(
        queue.replace("gres/", "gres:"),
        "0,lab,9:00,gres:gpu:h100:1\n1,lab,9:00,gres:gpu:h100:1\n"
    );
    let status = Ran::from(cluster.serve(&mut project.command(&["status", "--json"]))).json();
    assert_eq!(status["slurm_jobs"][0]["state"], json!("running"));
    assert_eq!(status["slurm_jobs"][1]["state"], json!("running"));

    project.open_gate();
    Ran::from(&mut sweep_on_gpus(&project, &cluster, &gpus)).exits(0);
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"; 2]);
    let logs = project.evalk(&["logs"]).exits(0).stdout;
    assert!(logs.contains("\non 0\n"), "{logs}");
    assert!(logs.contains("\non 1\n"), "{logs}");

    let before = rows_in_each_table(&project);
    Ran::from(&mut sweep_on_gpus(&project, &cluster, &gpus)).exits(0);
    assert_eq!(rows_in_each_table(&project), before);
}

/// Starts a sweep, and waits until its job is at the gated sample with this marker.
///
/// Returns the sweep and the job's id.
fn sweep_up_to_the_gate(project: &Project, cluster: &Cluster, marker: &str) -> (Child, String) {
    wait_until("the last job's sample has ended", || !is_running(marker));
    let sweep = spawn(cluster.serve(&mut project.sweep(&["--slurm", "--batch", "1"])));
    wait_until("the second sample runs", || is_running(marker));
    let job = cluster.ask("squeue --noheader --states=running --format=%i");
    (sweep, job.trim().to_owned())
}

#[test]
fn a_job_that_is_cancelled_killed_or_requeued_resumes() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let project = Project::new(LATENCY);
    let marker = marker("requeue");
    project.set_patches(&[project.steps(10), project.gated(&marker)]);

    let (sweep, _) = sweep_up_to_the_gate(&project, &cluster, &marker);
    interrupt(&sweep);
    finish(sweep).exits(130);
    assert_eq!(cluster.ask("squeue --noheader"), "");
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"]);

    let (sweep, job) = sweep_up_to_the_gate(&project, &cluster, &marker);
    cluster.ask(&format!("scancel --full --signal=KILL {job}"));
    let stderr = finish(sweep).exits(1).stderr;
    assert!(stderr.contains("1 task(s) were not finished"), "{stderr}");

    let (sweep, job) = sweep_up_to_the_gate(&project, &cluster, &marker);
    cluster.ask(&format!("scontrol requeue {job}"));
    wait_until("its sample has ended", || !is_running(&marker));
    project.open_gate();
    finish(sweep).exits(0);
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"; 2]);
    assert_eq!(project.count("samples WHERE status = 'success'"), 2);
}

#[test]
fn a_partition_that_does_not_exist_is_refused_in_slurms_own_words() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let project = Project::new(LATENCY);
    project.set_patches(&[project.steps(10)]);

    let mut sweep = project.sweep(&["--slurm", "--partition", "nowhere"]);
    let stderr = Ran::from(cluster.serve(&mut sweep)).exits(1).stderr;
    let error = "Slurm failed: sbatch: error: invalid partition specified: nowhere";
    assert!(stderr.contains(error), "{stderr}");
    assert!(stderr.contains("hint: correct --partition"), "{stderr}");
}

#[test]
fn a_host_without_slurm_is_refused_and_its_status_still_works() {
    let project = Project::new(LATENCY);
    project.set_patches(&[project.steps(10)]);
    let no_programs = project.path("empty");

    let mut sweep = project.sweep(&["--slurm"]);
    let stderr = Ran::from(sweep.env("PATH", &no_programs)).exits(1).stderr;
    assert!(stderr.contains("cannot start squeue"), "{stderr}");
    assert!(stderr.contains("leave out --slurm"), "{stderr}");
    Ran::from(project.command(&["status"]).env("PATH", &no_programs)).exits(0);
}

#[test]
fn a_job_asks_for_cores_and_memory_and_finds_its_apptainer_images_made() {
    let build = "[build]\ncommand = 'echo built > built.txt'\n";
    let Some(project) = Project::under_apptainer(&format!("{SERVING}{build}")) else {
        return;
    };
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let marker = marker("apptainer-job");
    let native = project.append("kernel.c", "// native");
    project.set_patches(&[project.gated(&marker) + &native]);

    let sweep = spawn(cluster.serve(&mut project.sweep(&["--slurm"])));
    wait_until("the sample runs", || is_running(&marker));
    assert_eq!(cluster.ask("squeue --noheader --format=%c,%m"), "2,8G\n");
    project.open_gate();
    finish(sweep).exits(0);

    let rows = project.rows();
    assert_eq!(outcomes(&rows), ["pass reaches_human"]);
    assert_eq!(rows[0]["executor"], "apptainer");
    assert_eq!(project.count("launches WHERE phase = 'build'"), 0);
}

#[test]
fn memory_that_the_user_asks_for_by_the_core_limits_the_jobs_containers() {
    let Some(image) = docker_image() else { return };
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let project = Project::with_image(Some(image), LATENCY);
    project.set_patches(&[project.append(CORE, "held = b'x' * (600 << 20)")]);

    let mut sweep = project.sweep(&["--slurm", "--sbatch=--mem-per-cpu=300M"]);
    Ran::from(cluster.serve(&mut sweep)).exits(0);
    assert_eq!(outcomes(&project.rows()), ["benchmark_failed oom"]);
}
