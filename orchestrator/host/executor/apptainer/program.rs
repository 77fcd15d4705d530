//! Apptainer's command line, and the places in an image that evalk mounts things on.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs, io};

use tokio::process::Command;

use crate::foundation::error::{Error, Result};
use crate::foundation::text::one_line;

pub const PROGRAM: &str = "apptainer";

pub const ROOT: &str = "/evalk";
pub const TREE: &str = "/evalk/tree";
pub const DATA: &str = "/opt/evalk/data";
pub const MODELS: &str = "/opt/evalk/models";
pub const INSTALL: &str = "/opt/evalk/install";
pub const ENVIRONMENT: &str = "/opt/evalk/environment";
pub const RUNNER: &str = "/opt/evalk/evalk-runner";
/// Apptainer may hide the whole top folder of a home's path, so this has one to itself.
const HOME: &str = "/evalk-home";

/// Checks that Apptainer is installed, and returns what it calls itself.
pub async fn version() -> Result<String> {
    let problem = match Command::new(PROGRAM).arg("--version").output().await {
        Ok(output) if output.status.success() => {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().into());
        }
        Ok(output) => one_line(&String::from_utf8_lossy(&output.stderr), 200),
        Err(error) => error.to_string(),
    };
    Err(Error::Usage {
        problem: format!("cannot start {PROGRAM}: {problem}"),
        hint: "run `module load apptainer`, or install it; conda-forge's build needs no root"
            .into(),
    })
}

/// Makes them in a root file system, since one that is read-only cannot get them later.
pub fn add_mount_points(root: &Path) -> io::Result<()> {
    let inside = |path: &str| root.join(path.trim_start_matches('/'));
    for folder in [
        ROOT, DATA, MODELS, INSTALL, HOME, "/etc", "/tmp", "/var/tmp",
    ] {
        fs::create_dir_all(inside(folder))?;
    }
    fs::write(inside(RUNNER), "")?;

    // The host's own file is not mounted. The image's may be a link that leads out of it.
    let hosts = inside("/etc/hosts");
    let _ = fs::remove_file(&hosts);
    fs::write(hosts, "127.0.0.1 localhost\n")
}

/// Adds `exec`, and the options that keep the host's files, processes and variables out.
///
/// `scratch` gets the container's home and its temporary folders.
pub fn add_exec(command: &mut Command, scratch: &Path) -> io::Result<()> {
    // A cluster's module often sets these, to mount its shared disks in every container.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("APPTAINER") || text.starts_with("SINGULARITY") {
            command.env_remove(&name);
        }
    }

    let home = scratch.join("home");
    fs::create_dir_all(&home)?;
    let mut home_mount = OsString::from(home);
    home_mount.push(format!(":{HOME}"));

    command.args(["--quiet", "exec", "--userns", "--containall", "--no-eval"]);
    command.args(["--no-mount", "bind-paths,cwd,hostfs"]);
    command.arg("--workdir").arg(scratch);
    command.arg("--home").arg(home_mount);
    Ok(())
}

pub fn mount(command: &mut Command, source: &Path, target: &str) {
    command.args(["--mount", &mount_fields(source, target)]);
}

pub fn mount_read_only(command: &mut Command, source: &Path, target: &str) {
    command.args(["--mount", &format!("{},ro", mount_fields(source, target))]);
}

/// Apptainer reads these as a line of CSV.
fn mount_fields(source: &Path, target: &str) -> String {
    let source = source.to_string_lossy().replace('"', "\"\"");
    format!("type=bind,\"source={source}\",destination={target}")
}

/// Sets a variable inside the container. Its value is not on the command line for all to see.
pub fn set_variable(command: &mut Command, name: &str, value: &str) {
    command.env(format!("APPTAINERENV_{name}"), value);
}

/// Has commands find the pinned environment's programs, if the image has one.
pub fn use_environment(command: &mut Command) {
    set_variable(command, "PREPEND_PATH", &format!("{ENVIRONMENT}/bin"));
}
