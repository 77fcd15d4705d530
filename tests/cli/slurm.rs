//! Sweeps on a real Slurm, which each test starts for itself.

use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

struct Cluster(Helper, TempDir);

impl Cluster {
    fn start() -> Option<Self> {
        let folder = has(
            "sh",
            &[
                "-c",
                "PATH=$PATH:/usr/sbin; slurmctld -V && slurmd -V && munged --version",
            ],
        )
        .then(|| TempDir::new().unwrap())?;
        Some(Self(
            Helper::start(
                Command::new("bash")
                    .arg(fixture("slurm.sh"))
                    .arg(folder.path()),
            ),
            folder,
        ))
    }

    fn serve<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("SLURM_CONF", self.1.path().join("slurm.conf"))
    }

    fn ask(&self, line: &str) -> String {
        let mut words = line.split(' ');
        Ran::from(self.serve(Command::new(words.next().unwrap()).args(words)))
            .exits(0)
            .stdout
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}

#[test]
fn each_job_gets_only_its_own_gpu_and_merging_twice_changes_nothing() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let (project, gpus) = (Project::new(LATENCY), Gpus::new());
    let tell = "import os\nprint('on', os.environ['CUDA_VISIBLE_DEVICES'])\n";
    project
        .add_files(&[("engine/__init__.py", tell)])
        .edit_task("gpus = 0", "gpus = 1")
        .add_task("$(touch x) %j");
    let markers = [marker("first-job"), marker("second-job")];
    project
        .set_patches(&[project.gated(&markers[0])])
        .add_patches("$(touch x) %j", "a", &[project.gated(&markers[1])]);
    let sweep = |more: &[&str]| {
        let mut command = project.sweep(
            &[
                &[
                    "--slurm",
                    "--partition",
                    "test",
                    "--account",
                    "lab",
                    "--time",
                    "9",
                    "--gpu-type",
                    "h100",
                ],
                more,
            ]
            .concat(),
        );
        gpus.serve(cluster.serve(&mut command));
        command
    };
    Ran::from(&mut sweep(&["--detach"])).exits(0);
    wait_until("both jobs run", || {
        markers.iter().all(|marker| is_running(marker))
    });
    assert_eq!(
        cluster.ask("squeue --noheader --format=%K,%a,%l,%b --sort=i"),
        "0,lab,9:00,gres:gpu:h100:1\n1,lab,9:00,gres:gpu:h100:1\n".replace(
            "gres:",
            if cluster
                .ask("squeue --noheader --format=%b")
                .contains("gres/")
            {
                "gres/"
            } else {
                "gres:"
            }
        )
    );
    let status = Ran::from(cluster.serve(&mut project.command(&["status", "--json"]))).json();
    assert_eq!(
        [0, 1].map(|at| status["slurm_jobs"][at]["state"].clone()),
        [json!("running"), json!("running")]
    );

    project.open_gate();
    Ran::from(&mut sweep(&[])).exits(0);
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"; 2]);
    let logs = project.evalk(&["logs"]).exits(0).stdout;
    assert!(
        logs.contains("\non 0\n") && logs.contains("\non 1\n"),
        "{logs}"
    );
    let counts =
        || ["runs", "launches", "steps", "samples", "blobs"].map(|table| project.count(table));
    let before = counts();
    Ran::from(&mut sweep(&[])).exits(0);
    assert_eq!(counts(), before);
}

#[test]
fn a_job_that_is_cancelled_killed_or_requeued_resumes() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let (project, marker) = (Project::new(LATENCY), marker("requeue"));
    project.set_patches(&[project.steps(10), project.gated(&marker)]);
    let start = || {
        wait_until("the last job's sample has ended", || !is_running(&marker));
        let sweep = spawn(cluster.serve(&mut project.sweep(&["--slurm", "--batch", "1"])));
        wait_until("the second sample runs", || is_running(&marker));
        (
            sweep,
            cluster
                .ask("squeue --noheader --states=running --format=%i")
                .trim()
                .to_owned(),
        )
    };
    let (sweep, _) = start();
    interrupt(&sweep);
    finish(sweep).exits(130);
    assert_eq!(
        (cluster.ask("squeue --noheader"), outcomes(&project.rows())),
        (String::new(), vec!["pass reaches_human".into()])
    );

    let (sweep, job) = start();
    cluster.ask(&format!("scancel --full --signal=KILL {job}"));
    assert!(
        finish(sweep)
            .exits(1)
            .stderr
            .contains("1 task(s) were not finished")
    );

    let (sweep, job) = start();
    cluster.ask(&format!("scontrol requeue {job}"));
    wait_until("its sample has ended", || !is_running(&marker));
    project.open_gate();
    finish(sweep).exits(0);
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"; 2]);
    assert_eq!(project.count("samples WHERE status = 'success'"), 2);
}
