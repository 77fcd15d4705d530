//! The checks that Apptainer is installed, and that this user may run it without privilege.

use std::fs;
use std::process::Command;

use super::Finding;
use crate::host::executor::apptainer;

pub(super) async fn examine() -> Vec<Finding> {
    let program = match apptainer::version().await {
        Ok(version) => Finding::ok("apptainer", version),
        Err(error) => Finding::from_error("apptainer", &error),
    };
    let mut findings = vec![program, nsenter()];
    findings.extend(["user", "net"].into_iter().find_map(forbidden_namespace));
    findings
}

fn nsenter() -> Finding {
    match Command::new("nsenter").arg("--version").output() {
        Ok(_) => Finding::ok("nsenter", "installed"),
        Err(_) => {
            let detail = "it is not on the PATH, and a client needs it to reach its server";
            Finding::warning("nsenter", detail, "install util-linux")
        }
    }
}

/// Clusters often turn one kind off by setting its limit to 0.
fn forbidden_namespace(kind: &str) -> Option<Finding> {
    let setting = format!("max_{kind}_namespaces");
    let limit = fs::read_to_string(format!("/proc/sys/user/{setting}")).ok()?;
    if limit.trim() != "0" {
        return None;
    }
    let detail = format!("this host allows no {kind} namespace");
    let remedy =
        format!("ask its administrator to raise user.{setting}, or use --executor process");
    Some(Finding::missing("namespaces", detail, &remedy))
}
