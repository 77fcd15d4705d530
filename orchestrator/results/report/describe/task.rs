//! One task: its definition, its preview and its validation.

use crate::analysis::verdict::Validation;
use crate::foundation::text::one_line;
use crate::host::executor::ExecutorKind;
use crate::input::task::catalogue::AUDIT_CAVEAT;
use crate::input::task::{Focused, Task};
use crate::results::report::table::{self, columns, or_nothing, paragraphs, percent};
use crate::run::evaluate::Preview;

/// A task's commits, image and commands, exactly as they would run.
pub fn task(task: &Task, executor: ExecutorKind) -> String {
    let mut facts = vec![("task", task.id.clone())];
    facts.extend((!task.aliases.is_empty()).then(|| ("aliases", task.aliases.join(", "))));
    facts.extend(
        [
            ("repository", &task.repo),
            ("parent", &task.parent_commit),
            ("human", &task.human_commit),
        ]
        .map(|(k, v)| (k, v.clone())),
    );
    facts.extend([
        ("image", image(task, executor)),
        ("gpus", task.gpus.to_string()),
    ]);
    facts.extend(task.pins().map(|pins| {
        (
            "environment",
            format!(
                "Python {} with {} pinned packages",
                pins.python,
                pins.packages.len()
            ),
        )
    }));
    facts.extend(task.models.iter().map(|model| ("model", model.clone())));
    facts.extend(
        task.data
            .iter()
            .map(|data| ("data", format!("{} from {}", data.file, data.source))),
    );
    let env: Vec<_> = task
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    facts.extend((!env.is_empty()).then(|| ("env", env.join(" "))));
    facts.extend(
        task.build
            .iter()
            .map(|build| ("build", build.command.clone())),
    );
    facts.extend(
        task.server
            .iter()
            .map(|server| ("server", server.command.clone())),
    );
    for workload in &task.workloads {
        facts.push((
            "workload",
            format!(
                "{} ({}, judged by {})",
                workload.name,
                workload.kind,
                workload.metric()
            ),
        ));
        match &workload.script {
            Some(script) => facts.push((
                "script",
                format!("{script}, {} timed iterations", workload.iterations()),
            )),
            None => facts.push(("command", workload.command.clone())),
        }
    }
    if let Some(focused) = Focused::of(task).filter(|_| task.is_focused()) {
        facts.push(("", focused.summary));
        facts.extend(
            focused
                .unproved
                .then(|| ("", "Unproved: it has never been measured on a GPU.".into())),
        );
    }
    facts.extend(
        task.own_files()
            .keys()
            .map(|path| ("own file", path.clone())),
    );
    if let Some(check) = &task.check {
        facts.push((
            "check",
            check
                .command
                .clone()
                .unwrap_or_else(|| "built in: greedy completions of fixed prompts".into()),
        ));
        facts.extend(
            task.check_server()
                .filter(|_| task.server.is_none())
                .map(|server| ("check's server", server.command)),
        );
    }
    if let Some(published) = &task.published {
        facts.push(("published", published.command.clone()));
        let differences = match task.primary().name.as_str() {
            "published" if published.changes.is_empty() => Some("none".into()),
            "published" => Some(published.changes.join("; ")),
            _ => task.audit.as_ref().map(|audit| audit.differences.clone()),
        };
        facts.extend(differences.map(|differences| ("differences", differences)));
    }
    if let Some(audit) = &task.audit {
        let hint = format!(
            "measurable: {}; published command reaches the change: {}",
            audit.measurable, audit.published_reaches_change
        );
        facts.extend([
            ("audit", AUDIT_CAVEAT.into()),
            ("", hint),
            ("", audit.reason.clone()),
        ]);
        facts.extend(
            audit
                .obstacle
                .iter()
                .map(|obstacle| ("obstacle", obstacle.clone())),
        );
    }
    labelled(facts)
}

pub fn preview(preview: &Preview, executor: ExecutorKind) -> String {
    let samples = preview.samples.iter().map(|sample| {
        let repairs: Vec<_> = sample
            .repairs
            .iter()
            .map(|repair| format!("repaired {repair}"))
            .collect();
        vec![
            sample.agent.sample_label(sample.sample_index),
            sample.item_id.clone(),
            sample
                .status
                .map_or("measure".into(), |status| status.to_string()),
            sample.error.clone().unwrap_or(repairs.join(", ")),
        ]
    });
    let launches = &preview.launches;
    let mut outlook = format!(
        "{} sample(s), {} arm(s) with the parent and the human.\n\
         Launches: {} untimed, then from {} timed if every verdict is clear to {} if none is.\n",
        preview.samples.len(),
        launches.arms,
        launches.untimed,
        launches.timed_if_clear,
        launches.timed_at_limit
    );
    if !preview.patches_were_tried {
        outlook += "The repository has not been fetched, so the patches were not tried. Any that fail will save launches.\n";
    }
    paragraphs([
        task(&preview.task, executor),
        columns(["sample", "item_id", "plan", "note"], samples),
        outlook,
    ])
}

pub fn validation(found: &Validation) -> String {
    validation_of(&found.task_id, found)
}

/// `task` is what to call the task.
pub(crate) fn validation_of(task: &str, found: &Validation) -> String {
    let yes = |holds: bool| if holds { "yes" } else { "no" }.to_owned();
    let speedup = table::speedup(found.speedup, found.speedup_low.zip(found.speedup_high));
    labelled(vec![
        ("task", task.into()),
        ("parent runs", yes(found.parent_runs)),
        ("human runs", yes(found.human_runs)),
        (
            "human is correct",
            found.human_is_correct.map_or("unchecked".into(), yes),
        ),
        ("human's change", or_nothing(found.reach)),
        (
            "human's speedup",
            format!(
                "{speedup} on {}, over {} launches",
                found.metric, found.launches
            ),
        ),
        (
            "noise",
            format!("{} a launch", percent(found.noise.as_ref())),
        ),
        (
            "launches needed",
            or_nothing(
                found
                    .launches_needed
                    .map(|needed| format!("{needed}, for a sample as good as the human's")),
            ),
        ),
        ("can judge", yes(found.can_judge)),
    ])
}

fn image(task: &Task, executor: ExecutorKind) -> String {
    let image = &task.image;
    match &image.dockerfile {
        _ if executor == ExecutorKind::Process => "none: commands run on this host".into(),
        None if image.ready_made => {
            format!("{}, once checked to hold the parent commit", image.base)
        }
        None => image.base.clone(),
        Some(name) => format!("built by the Dockerfile `{name}` on {}", image.base),
    }
}

/// Unlike a table's cells, these values are never cut short.
fn labelled(facts: Vec<(&str, String)>) -> String {
    let width = facts
        .iter()
        .map(|(label, _)| label.len())
        .max()
        .unwrap_or(0);
    facts
        .iter()
        .map(|(label, value)| format!("{label:width$}  {}\n", one_line(value, usize::MAX)))
        .collect()
}
