//! Reads what `/proc` says of the processor and of other processes.

use std::fs;
use std::os::unix::fs::MetadataExt;

/// The inode that Linux gives the host's own PID namespace.
const HOST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

pub fn cpu_model() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    let (_, model) = line.split_once(':')?;
    Some(model.trim().into())
}

/// The microseconds since boot in which some process was waiting for a core.
pub fn cpu_stall_us() -> Option<f64> {
    let pressure = fs::read_to_string("/proc/pressure/cpu").ok()?;
    let (_, total) = pressure.lines().next()?.rsplit_once("total=")?;
    total.parse().ok()
}

/// Whether a process is known to be neither in the sandbox with this id nor a descendant of evalk.
///
/// The answer is no where that cannot be told. The process may have ended, or evalk may be in a
/// container, where the host's process ids that NVML gives mean nothing.
pub fn is_known_to_be_foreign(process: u32, sandbox: &str) -> bool {
    if !is_in_host_pid_namespace() {
        return false;
    }
    let Ok(cgroup) = fs::read_to_string(format!("/proc/{process}/cgroup")) else {
        return false;
    };
    if cgroup.contains(sandbox) {
        return false;
    }

    let evalk = std::process::id();
    let mut ancestor = process;
    while ancestor > 1 && ancestor != evalk {
        let Some(parent) = parent_of(ancestor) else {
            return false;
        };
        ancestor = parent;
    }
    ancestor != evalk
}

fn is_in_host_pid_namespace() -> bool {
    fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == HOST_PID_NAMESPACE)
}

fn parent_of(process: u32) -> Option<u32> {
    // The file holds the process's name, which need not be UTF-8.
    let bytes = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&bytes);
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parent.trim().parse().ok()
}
