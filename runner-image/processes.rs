//! Finds the runner's descendants in `/proc`.

use std::fs::{self, DirEntry};
use std::process;

struct Process {
    id: u32,
    parent: u32,
}

pub fn children() -> Vec<u32> {
    children_of(process::id(), &all())
}

pub fn descendants() -> Vec<u32> {
    let processes = all();
    let mut found = Vec::new();
    let mut unvisited = children_of(process::id(), &processes);
    while let Some(id) = unvisited.pop() {
        // The list is not read in one instant, so a reused id could make it run in a circle.
        if !found.contains(&id) {
            found.push(id);
            unvisited.extend(children_of(id, &processes));
        }
    }
    found
}

fn children_of(parent: u32, processes: &[Process]) -> Vec<u32> {
    processes
        .iter()
        .filter(|process| process.parent == parent)
        .map(|process| process.id)
        .collect()
}

fn all() -> Vec<Process> {
    let Ok(entries) = fs::read_dir("/proc") else {
        return Vec::new();
    };
    entries.flatten().filter_map(|entry| read(&entry)).collect()
}

/// `None` for an entry of `/proc` that is no process.
fn read(entry: &DirEntry) -> Option<Process> {
    let id = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    let parent = parent_in(&stat)?;
    Some(Process { id, parent })
}

/// Reads the parent's process id from a `stat` file: `pid (name) state ppid ...`.
///
/// A process chooses its own name, which can hold any bytes, so the name ends at the last `)`.
fn parent_in(stat: &[u8]) -> Option<u32> {
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    let after_name = str::from_utf8(after_name).ok()?;
    let parent = after_name.split_whitespace().nth(1)?;
    parent.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_process_cannot_hide_behind_its_name() {
        assert_eq!(
            super::parent_in(b"41 (x\xff) S 1 (y) R 40 41 41 0"),
            Some(40)
        );
    }
}
