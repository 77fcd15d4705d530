//! Runs `sbatch`, `sinfo`, `squeue` and `scancel`. This is the only code that talks to Slurm.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde::Serialize;

use super::resources::{Node, Resources};
use crate::foundation::error::{Error, Result};
use crate::foundation::text::one_line;

/// The batch script only runs its arguments, which are evalk's own. So no name from a user's file
/// ever reaches a shell.
const SCRIPT: &str = "#!/bin/sh\nexec \"$@\"\n";
/// The array's id, the element's index, the comment, the state, and the node or why the job waits.
const QUEUE_FORMAT: &str = "--format=%F|%K|%k|%T|%R";
const ERROR_WIDTH: usize = 400;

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
    /// The cores to ask for with each GPU, or for a task with none [default: what the task needs]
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
    /// Its index in the array.
    #[serde(skip)]
    pub element: usize,
}

/// A job array to submit.
pub struct Array<'a> {
    pub name: &'a str,
    pub comment: &'a str,
    pub length: usize,
    /// For each job.
    pub resources: Resources,
    /// Where the jobs start, and keep their logs.
    pub folder: &'a Path,
    /// The program that each job runs, and its arguments.
    pub command: &'a [&'a OsStr],
}

/// Returns the array's id.
pub fn submit(array: &Array, options: &Options) -> Result<String> {
    let script = array.folder.join("job.sh");
    fs::write(&script, SCRIPT).map_err(Error::writing(&script))?;

    let mut sbatch = sbatch_command(array, options, &script);
    tracing::info!("running {sbatch:?}");
    let reply = run(&mut sbatch)?;
    // The reply is `ID`, or `ID;CLUSTER`.
    let id = reply.trim().split(';').next().unwrap_or_default();
    Ok(id.into())
}

fn sbatch_command(array: &Array, options: &Options, script: &Path) -> Command {
    let mut sbatch = Command::new("sbatch");
    sbatch.args(["--nodes=1", "--ntasks=1", "--requeue"]);
    sbatch.args(["--open-mode=append", "--output=%A_%a.log"]);
    sbatch.args(resource_flags(array.resources, options));
    sbatch.args(&options.sbatch);

    // evalk finds its jobs again by these. They come last so that no `--sbatch` overrides them.
    sbatch.arg("--parsable");
    sbatch.args(["--job-name", array.name]);
    sbatch.args(["--comment", array.comment]);
    sbatch.arg(array_flag(array.length, options));
    sbatch.arg("--chdir").arg(array.folder);
    sbatch.arg(script).args(array.command);

    // Slurm keeps a job's environment on its own disk. The job can do without the token, since all
    // that needs it has been fetched.
    sbatch.env_remove("HF_TOKEN");
    sbatch.env_remove("HUGGING_FACE_HUB_TOKEN");
    // A job's GPUs are those that Slurm gives it.
    sbatch.env_remove("CUDA_VISIBLE_DEVICES");
    sbatch
}

/// What each job asks of the cluster.
fn resource_flags(resources: Resources, options: &Options) -> Vec<String> {
    let gpus = resources.gpus;
    let mut flags = Vec::new();
    if let Some(partition) = &options.partition {
        flags.push(format!("--partition={partition}"));
    }
    if let Some(account) = &options.account {
        flags.push(format!("--account={account}"));
    }
    if let Some(time) = &options.time {
        flags.push(format!("--time={time}"));
    }
    if gpus > 0 {
        flags.push(match &options.gpu_type {
            Some(gpu_type) => format!("--gres=gpu:{gpu_type}:{gpus}"),
            None => format!("--gres=gpu:{gpus}"),
        });
    }
    if let Some(cpus_per_gpu) = options.cpus_per_gpu {
        let cpus = cpus_per_gpu as usize * gpus.max(1);
        flags.push(format!("--cpus-per-task={cpus}"));
    } else if !user_asks_for("cpus-per-", options) {
        flags.push(format!("--cpus-per-task={}", resources.cores));
    }
    if let Some(mebibytes) = resources.mebibytes
        && !user_asks_for("mem", options)
    {
        flags.push(format!("--mem={mebibytes}M"));
    }
    flags
}

/// Whether one of the user's own options or variables begins so. sbatch refuses a second way of
/// asking for the same thing, as with `--mem` and `--mem-per-cpu`.
fn user_asks_for(start: &str, options: &Options) -> bool {
    let option = format!("--{start}");
    let variable = format!("SBATCH_{}", start.to_uppercase().replace('-', "_"));
    options
        .sbatch
        .iter()
        .any(|given| given.starts_with(&option))
        || env::vars_os().any(|(name, _)| name.to_string_lossy().starts_with(&variable))
}

/// The nodes of the chosen partition, or of the default one. Empty if Slurm does not say.
pub fn nodes(options: &Options) -> Vec<Node> {
    let mut sinfo = Command::new("sinfo");
    sinfo.args(["--noheader", "--exact", "--format=%P %c %m %G"]);
    let listing = run(&mut sinfo).unwrap_or_default();

    let mut nodes = Vec::new();
    for (partition, node) in listing.lines().filter_map(|line| line.split_once(' ')) {
        // The default partition has a star.
        let is_chosen = match &options.partition {
            Some(names) => names
                .split(',')
                .any(|name| name == partition.trim_end_matches('*')),
            None => partition.ends_with('*'),
        };
        if is_chosen {
            nodes.extend(Node::parse(node));
        }
    }
    nodes
}

fn array_flag(length: usize, options: &Options) -> String {
    let last = length - 1;
    match options.max_jobs {
        Some(max_jobs) => format!("--array=0-{last}%{max_jobs}"),
        None => format!("--array=0-{last}"),
    }
}

/// This user's jobs of this name that are still in the queue.
pub fn queue(name: &str) -> Result<Vec<Queued>> {
    let user = rustix::process::getuid().as_raw().to_string();
    let mut squeue = Command::new("squeue");
    squeue.args(["--noheader", "--all", "--array", QUEUE_FORMAT]);
    squeue.args(["--user", &user, "--name", name]);

    // The user's own defaults could hide jobs, which would then be taken for ended.
    for (variable, _) in env::vars_os() {
        if variable.as_encoded_bytes().starts_with(b"SQUEUE_") {
            squeue.env_remove(variable);
        }
    }

    let listing = run(&mut squeue)?;
    Ok(listing.lines().filter_map(parse_queued).collect())
}

/// Reads a line in the [`QUEUE_FORMAT`].
fn parse_queued(line: &str) -> Option<Queued> {
    let fields: Vec<&str> = line.trim().splitn(5, '|').collect();
    let [array_id, element, comment, state, place] = fields[..] else {
        return None;
    };
    Some(Queued {
        job_id: format!("{array_id}_{element}"),
        state: state.to_lowercase(),
        place: place.into(),
        array: comment.into(),
        element: element.parse().ok()?,
    })
}

pub fn cancel(job_ids: &[&str]) -> Result<()> {
    if job_ids.is_empty() {
        return Ok(());
    }
    run(Command::new("scancel").arg("--quiet").args(job_ids))?;
    Ok(())
}

const FIND_SLURM: &str = "run this on one of the cluster's login nodes, \
    or leave out --slurm to measure on this host";
const CORRECT_THE_REQUEST: &str = "correct --partition, --account, --time or --sbatch; \
    `sinfo` lists the partitions and their limits";

/// Returns what the command printed.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    // A process group of its own keeps Ctrl-C from cutting a submission short.
    let output = command
        .stdin(Stdio::null())
        .process_group(0)
        .output()
        .map_err(|error| {
            Error::Slurm(format!("cannot start {program}: {error}")).with_hint(Some(FIND_SLURM))
        })?;

    if !output.status.success() {
        let printed = String::from_utf8_lossy(&output.stderr);
        // Slurm's commands begin most of their messages with their own name.
        let prefix = format!("{program}: ");
        let problem = format!("{prefix}{}", printed.trim_start_matches(&prefix));
        let hint = (program == "sbatch").then_some(CORRECT_THE_REQUEST);
        return Err(Error::Slurm(one_line(&problem, ERROR_WIDTH)).with_hint(hint));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
