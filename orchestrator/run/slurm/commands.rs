//! All talk with Slurm, by way of its commands.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Serialize;

use crate::foundation::error::{Error, Result};
use crate::foundation::text::one_line;

/// Names from users' files never reach this script: it runs its arguments, which are evalk's own.
const SCRIPT: &str = "#!/bin/sh\nexec \"$@\"\n";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Slurm")]
#[group(skip)]
pub struct Options {
    /// Submit a job array, one task to a job, and wait for it
    #[arg(long, conflicts_with_all = ["budget", "gpus"])]
    pub slurm: bool,
    #[arg(long, value_name = "NAME", requires = "slurm")]
    pub partition: Option<String>,
    #[arg(long, value_name = "NAME", requires = "slurm")]
    pub account: Option<String>,
    /// Each job's time limit, as sbatch takes it, such as 12:00:00
    #[arg(long, value_name = "LIMIT", requires = "slurm")]
    pub time: Option<String>,
    /// The kind of GPU to ask for, such as h100. Their number is the task's
    #[arg(long, value_name = "TYPE", requires = "slurm")]
    pub gpu_type: Option<String>,
    /// The cores to ask for with each GPU, or for a task with none
    #[arg(long, value_name = "N", requires = "slurm")]
    pub cpus_per_gpu: Option<u32>,
    /// The most jobs of an array that run at once
    #[arg(long, value_name = "N", requires = "slurm")]
    pub max_jobs: Option<u32>,
    /// Any other option for sbatch, such as --sbatch=--mem=200G; may be given again
    #[arg(
        long,
        value_name = "OPTION",
        allow_hyphen_values = true,
        requires = "slurm"
    )]
    pub sbatch: Vec<String>,
    /// Return once the jobs are submitted. `evalk status` follows them and takes in their results
    #[arg(long, requires = "slurm")]
    pub detach: bool,
}

/// One element of a job array that is still in the queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Queued {
    pub job_id: String,
    pub state: String,
    /// Its node, or why it waits.
    pub place: String,
    /// The comment that its array was submitted with.
    #[serde(skip)]
    pub array: String,
    #[serde(skip)]
    pub element: usize,
}

pub struct Array<'a> {
    pub name: &'a str,
    pub comment: &'a str,
    pub length: usize,
    pub gpus: usize,
    /// Where the jobs start, and keep their logs.
    pub folder: &'a Path,
    pub command: &'a [&'a OsStr],
}

/// Returns the array's id.
pub fn submit(array: &Array, options: &Options) -> Result<String> {
    let script = array.folder.join("job.sh");
    std::fs::write(&script, SCRIPT).map_err(Error::writing(&script))?;
    let throttle = options
        .max_jobs
        .map(|most| format!("%{most}"))
        .unwrap_or_default();
    let kind = options
        .gpu_type
        .as_ref()
        .map(|kind| format!("{kind}:"))
        .unwrap_or_default();
    let flags = [
        ("partition", options.partition.clone()),
        ("account", options.account.clone()),
        ("time", options.time.clone()),
        (
            "gres",
            (array.gpus > 0).then(|| format!("gpu:{kind}{}", array.gpus)),
        ),
        (
            "cpus-per-task",
            options
                .cpus_per_gpu
                .map(|each| (each as usize * array.gpus.max(1)).to_string()),
        ),
    ];
    let mut sbatch = Command::new("sbatch");
    sbatch.args([
        "--nodes=1",
        "--ntasks=1",
        "--requeue",
        "--open-mode=append",
        "--output=%A_%a.log",
    ]);
    sbatch.args(
        flags
            .into_iter()
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?))),
    );
    // evalk's own come last, since it finds its jobs again by them.
    sbatch.args(&options.sbatch).args([
        "--parsable",
        "--job-name",
        array.name,
        "--comment",
        array.comment,
    ]);
    sbatch
        .arg(format!("--array=0-{}{throttle}", array.length - 1))
        .arg("--chdir")
        .arg(array.folder);
    // Slurm keeps a job's environment on its own disk, and all that needs the token has been fetched.
    sbatch
        .env_remove("HF_TOKEN")
        .env_remove("HUGGING_FACE_HUB_TOKEN")
        .env_remove("CUDA_VISIBLE_DEVICES");
    let printed = run(sbatch.arg(script).args(array.command))?;
    Ok(printed.trim().split(';').next().unwrap_or_default().into())
}

pub fn queue(name: &str) -> Result<Vec<Queued>> {
    let user = rustix::process::getuid().as_raw().to_string();
    let mut squeue = Command::new("squeue");
    // The user's own defaults could hide jobs, which would then be taken for ended.
    for (variable, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_"))
    {
        squeue.env_remove(variable);
    }
    let listed = run(squeue.args([
        "--noheader",
        "--all",
        "--array",
        "--format=%F|%K|%k|%T|%R",
        "--user",
        &user,
        "--name",
        name,
    ]))?;
    let read = |line: &str| {
        let [id, element, array, state, place] = line.trim().splitn(5, '|').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (job_id, element) = (format!("{id}_{element}"), element.parse().ok()?);
        Some(Queued {
            job_id,
            state: state.to_lowercase(),
            place: place.into(),
            array: array.into(),
            element,
        })
    };
    Ok(listed.lines().filter_map(read).collect())
}

pub fn cancel(jobs: &[&str]) -> Result<()> {
    if jobs.is_empty() {
        Ok(())
    } else {
        run(Command::new("scancel").arg("--quiet").args(jobs)).map(drop)
    }
}

fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    // Ctrl-C is for evalk, and must not cut a submission short.
    let output = command.stdin(Stdio::null()).process_group(0).output();
    let output = output.map_err(|error| Error::Slurm(format!("cannot start {name}: {error}")))?;
    if !output.status.success() {
        return Err(Error::Slurm(one_line(
            &format!("{name}: {}", String::from_utf8_lossy(&output.stderr)),
            400,
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
