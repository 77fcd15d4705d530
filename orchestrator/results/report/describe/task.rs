//! A task's definition, as `evalk tasks show` and a dry run print it.

use super::facts::Facts;
use crate::host::executor::ExecutorChoice;
use crate::input::task::catalogue::AUDIT_CAVEAT;
use crate::input::task::{Focused, Task, Workload};

/// A task's commits, image and commands, exactly as they would run.
pub fn task(task: &Task, executor: ExecutorChoice) -> String {
    let mut facts = Facts::default();
    add_identity(&mut facts, task);
    add_environment(&mut facts, task, executor);
    add_commands(&mut facts, task);
    add_focused_summary(&mut facts, task);
    for path in task.own_files().keys() {
        facts.add("own file", path);
    }
    add_check(&mut facts, task);
    add_published_command(&mut facts, task);
    add_audit(&mut facts, task);
    facts.text()
}

fn add_identity(facts: &mut Facts, task: &Task) {
    facts.add("task", &task.id);
    if !task.aliases.is_empty() {
        facts.add("aliases", task.aliases.join(", "));
    }
    facts.add("repository", &task.repo);
    facts.add("parent", &task.parent_commit);
    facts.add("human", &task.human_commit);
}

fn add_environment(facts: &mut Facts, task: &Task, executor: ExecutorChoice) {
    facts.add("image", image(task, executor));
    facts.add("gpus", task.gpus);
    if let Some(pins) = task.pins() {
        let packages = pins.packages.len();
        let environment = format!("Python {} with {packages} pinned packages", pins.python);
        facts.add("environment", environment);
    }
    if executor.uses_images() || task.pins().is_some() {
        add_engine(facts, task);
    }
    for model in &task.models {
        facts.add("model", model);
    }
    for data in &task.data {
        facts.add("data", format!("{} from {}", data.file, data.source));
    }
    if !task.env.is_empty() {
        let variables: Vec<_> = task
            .env
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        facts.add("env", variables.join(" "));
    }
}

fn add_engine(facts: &mut Facts, task: &Task) {
    if task.engine().is_none() {
        return;
    }
    if let Some(why) = task.reason_to_compile(false) {
        facts.add("kernels", format!("compiled from source, since {why}"));
        return;
    }
    match task.wheel() {
        Some(address) => facts.add("kernels", address),
        None => facts.add("kernels", "the release of sgl-kernel that the commit pins"),
    }
    facts.add_detail("They are compiled from source if any arm changes a native or build file.");
}

fn image(task: &Task, executor: ExecutorChoice) -> String {
    if !executor.uses_images() {
        return "none: commands run on this host".into();
    }
    let base = &task.image.base;
    match &task.image.dockerfile {
        Some(name) => format!("built by the Dockerfile `{name}` on {base}"),
        None if task.image.ready_made => format!("{base}, once checked to hold the parent commit"),
        None => base.clone(),
    }
}

/// The build, the server and the workloads, in the order in which a launch runs them.
fn add_commands(facts: &mut Facts, task: &Task) {
    if let Some(build) = &task.build {
        facts.add("build", &build.command);
    }
    if let Some(server) = &task.server {
        facts.add("server", &server.command);
    }

    for (entry, workload) in task.workloads.iter().zip(task.loaded_workloads()) {
        let metric = entry.metric();
        let heading = format!("{} ({}, judged by {metric})", entry.name, entry.kind);
        facts.add("workload", heading);
        match workload {
            Workload::Client(benchmark)
            | Workload::Offline(benchmark)
            | Workload::Probe(benchmark) => facts.add("command", benchmark.command),
            Workload::Script(script) => {
                let text = format!("{}, {} timed iterations", script.path, script.iterations);
                facts.add("script", text);
            }
        }
    }
}

/// Only the focused workload of a built-in task has a summary.
fn add_focused_summary(facts: &mut Facts, task: &Task) {
    if task.is_focused()
        && let Some(focused) = Focused::of(task)
    {
        facts.add_detail(&focused.summary);
        if focused.unproved {
            facts.add_detail("Unproved: it has never been measured on a GPU.");
        }
    }
}

fn add_check(facts: &mut Facts, task: &Task) {
    let Some(check) = &task.check else {
        return;
    };
    match &check.command {
        Some(command) => facts.add("check", command),
        None => facts.add(
            "check",
            "built in: the parent scores the server's greedy replies",
        ),
    }
    // The task's own server has been listed already.
    if task.server.is_none()
        && let Some(server) = task.check_server()
    {
        facts.add("check's server", server.command);
    }
}

/// The command that the published data set names, and how the one that would run differs from it.
fn add_published_command(facts: &mut Facts, task: &Task) {
    let Some(published) = &task.published else {
        return;
    };
    facts.add("published", &published.command);

    if task.primary().name == "published" {
        if published.changes.is_empty() {
            facts.add("differences", "none");
        } else {
            facts.add("differences", published.changes.join("; "));
        }
    } else if let Some(audit) = &task.audit {
        facts.add("differences", &audit.differences);
    }
}

fn add_audit(facts: &mut Facts, task: &Task) {
    let Some(audit) = &task.audit else {
        return;
    };
    facts.add("audit", AUDIT_CAVEAT);
    facts.add_detail(format!(
        "measurable: {}; published command reaches the change: {}",
        audit.measurable, audit.published_reaches_change
    ));
    facts.add_detail(&audit.reason);
    if let Some(obstacle) = &audit.obstacle {
        facts.add("obstacle", obstacle);
    }
}
