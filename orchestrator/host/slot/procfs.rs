//! Reads what `/proc` says of the processor and of other processes.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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

/// The cgroups of a process and of its ancestors, as text. A container's id is in its cgroup's
/// name.
///
/// The ancestors count because under cgroup v1 a process that is exiting, as a server does while it
/// frees its GPU, is shown in no container.
///
/// It is `None` for a descendant of evalk, and where nothing can be told. The process may have
/// ended, or evalk may be in a container, where the host's process ids that NVML gives mean
/// nothing.
pub fn cgroups_of_outsider(process: u32) -> Option<String> {
    if !is_in_host_pid_namespace() {
        return None;
    }
    cgroups_of_lineage(Path::new("/proc"), process, std::process::id())
}

fn cgroups_of_lineage(proc: &Path, process: u32, evalk: u32) -> Option<String> {
    let mut cgroups = String::new();
    let mut ancestor = process;
    while ancestor != evalk {
        if ancestor <= 1 {
            return Some(cgroups);
        }
        let folder = proc.join(ancestor.to_string());
        cgroups += &fs::read_to_string(folder.join("cgroup")).ok()?;
        ancestor = parent_of(&folder)?;
    }
    None
}

/// A process that has ended, and only waits for its parent to notice, is not among them.
pub fn live_members_of_session(session: u32) -> Vec<u32> {
    let mut members = Vec::new();
    for (id, folder) in processes() {
        let is_member = status_field(&folder, "NSsid:") == Some(session.to_string());
        if is_member && status_field(&folder, "State:").is_some_and(|state| state != "Z") {
            members.push(id);
        }
    }
    members
}

/// The oldest generation's first process with this name, below `ancestor`.
pub fn descendant_named(ancestor: u32, name: &str) -> Option<u32> {
    let processes = processes();
    let mut children = BTreeMap::<u32, Vec<u32>>::new();
    for (id, folder) in &processes {
        if let Some(parent) = parent_of(folder) {
            children.entry(parent).or_default().push(*id);
        }
    }

    let mut unvisited = VecDeque::from(children.remove(&ancestor)?);
    while let Some(id) = unvisited.pop_front() {
        if status_field(&processes[&id], "Name:").is_some_and(|found| found == name) {
            return Some(id);
        }
        unvisited.extend(children.remove(&id).unwrap_or_default());
    }
    None
}

/// The folder of each process, by its id.
fn processes() -> BTreeMap<u32, PathBuf> {
    let mut folders = BTreeMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Ok(id) = entry.file_name().to_string_lossy().parse() {
            folders.insert(id, entry.path());
        }
    }
    folders
}

fn is_in_host_pid_namespace() -> bool {
    fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == HOST_PID_NAMESPACE)
}

fn parent_of(process_folder: &Path) -> Option<u32> {
    status_field(process_folder, "PPid:")?.parse().ok()
}

/// The first word after `label` in a process's status.
fn status_field(process_folder: &Path, label: &str) -> Option<String> {
    // The file holds the process's name, which need not be UTF-8.
    let bytes = fs::read(process_folder.join("status")).ok()?;
    let status = String::from_utf8_lossy(&bytes);
    let value = status.lines().find_map(|line| line.strip_prefix(label))?;
    value.split_whitespace().next().map(String::from)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    const EVALK: u32 = 50;

    /// Each process is its id, its parent's, and its cgroup.
    fn proc_with(processes: &[(u32, u32, &str)]) -> TempDir {
        let proc = TempDir::new().unwrap();
        for (id, parent, cgroup) in processes {
            let folder = proc.path().join(id.to_string());
            fs::create_dir(&folder).unwrap();
            fs::write(
                folder.join("status"),
                format!("Name:\tx\nPPid:\t{parent}\n"),
            )
            .unwrap();
            fs::write(folder.join("cgroup"), format!("4:memory:{cgroup}\n")).unwrap();
        }
        proc
    }

    #[test]
    fn an_exiting_process_is_still_found_in_its_parents_container() {
        let proc = proc_with(&[(10, 1, "/shim"), (11, 10, "/docker/abc"), (12, 11, "/")]);
        let cgroups = cgroups_of_lineage(proc.path(), 12, EVALK).unwrap();
        assert_eq!(
            cgroups,
            "4:memory:/\n4:memory:/docker/abc\n4:memory:/shim\n"
        );
    }

    #[test]
    fn a_descendant_of_evalk_and_a_process_that_has_ended_are_no_outsiders() {
        let proc = proc_with(&[(EVALK, 1, "/"), (51, EVALK, "/"), (52, 51, "/")]);
        assert_eq!(cgroups_of_lineage(proc.path(), 52, EVALK), None);
        assert_eq!(cgroups_of_lineage(proc.path(), 99, EVALK), None);
    }
}
