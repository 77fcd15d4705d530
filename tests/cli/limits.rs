//! A launch may open as many files as the host allows, whatever limit evalk was started with.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::support::*;

fn limit_open_files(command: &mut Command, soft: u64, hard: u64) -> &mut Command {
    let limit = Rlimit {
        current: Some(soft),
        maximum: Some(hard),
    };
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, limit)?)) }
}

#[test]
fn a_launch_can_open_more_files_than_the_soft_limit() {
    let project = Project::new(LATENCY);
    let code = "import os\nKEPT = [open(os.devnull) for _ in range(1500)]\nSTEPS = 10";
    project.set_patches(&[project.append(CORE, code)]);

    Ran::from(limit_open_files(&mut project.run_command(), 1024, 2048)).exits(0);
    assert_eq!(project.rows()[0]["verdict"], "pass");
}

#[test]
fn the_doctor_warns_of_a_low_hard_limit() {
    let project = Project::new(LATENCY);
    let mut doctor = project.command(&["doctor", "--executor", "process"]);
    let stdout = Ran::from(limit_open_files(&mut doctor, 512, 1024)).stdout;
    assert!(stdout.contains("may open 1024 files"), "{stdout}");
    assert!(stdout.contains("raise the hard limit"), "{stdout}");
}
