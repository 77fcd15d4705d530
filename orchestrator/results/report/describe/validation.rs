//! What `evalk validate` found: whether a task can judge, and why.

use super::facts::Facts;
use crate::analysis::verdict::Validation;
use crate::results::report::table::{or_nothing, percent, speedup, yes_or_no};

pub fn validation(found: &Validation) -> String {
    validation_of(&found.task_id, found, &[])
}

/// Like [`validation`], with `task` as the task's name, and with what weakens its verdicts.
pub(crate) fn validation_of(task: &str, found: &Validation, warnings: &[String]) -> String {
    let human_is_correct = match found.human_is_correct {
        Some(is_correct) => yes_or_no(is_correct),
        None => "unchecked",
    };
    let human_speedup = format!(
        "{} on {}, over {} launches",
        speedup(found.speedup, found.speedup_low.zip(found.speedup_high)),
        found.metric,
        found.launches
    );
    let noise = format!("{} a launch", percent(found.noise.as_ref()));
    let launches_needed = found
        .launches_needed
        .map(|needed| format!("{needed}, for a sample as good as the human's"));

    let mut facts = Facts::default();
    facts.add("task", task);
    facts.add("parent runs", yes_or_no(found.parent_runs));
    facts.add("human runs", yes_or_no(found.human_runs));
    facts.add("human is correct", human_is_correct);
    facts.add("human's change", or_nothing(found.reach));
    facts.add("human's speedup", human_speedup);
    facts.add("noise", noise);
    facts.add("launches needed", or_nothing(launches_needed));
    facts.add("can judge", yes_or_no(found.can_judge));
    for warning in warnings {
        facts.add("warning", warning);
    }
    facts.text()
}
