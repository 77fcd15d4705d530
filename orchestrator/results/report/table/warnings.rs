//! What a reader must know before quoting a report's figures.

use super::TASK_LIST_WIDTH;
use crate::foundation::text::one_line;
use crate::results::report::Report;
use crate::storage::Unfinished;

/// About unfinished tasks, rows that contradict their command, samples that cannot be built, and
/// earlier definitions.
pub fn warnings(report: &Report) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(warning) = unfinished(&report.unfinished) {
        warnings.push(warning);
    }
    for task in &report.tasks {
        if let Some(example) = &task.contradiction {
            warnings.push(format!(
                "{}: {} row(s) contradict their own command, such as {example}",
                task.item_id, task.counts.contradict_command
            ));
        }
        if task.needs_rebuild > 0 {
            warnings.push(format!(
                "{}: {} of {} sample(s) count as not passed because evalk cannot build them \
                 (needs_rebuild)",
                task.item_id, task.needs_rebuild, task.counts.samples
            ));
        }
        if task.of_earlier_definition > 0 {
            warnings.push(format!(
                "{}: {} of {} row(s) are of an earlier definition of the task, with other packages \
                 and commands; `evalk run` measures them again",
                task.item_id, task.of_earlier_definition, task.counts.samples
            ));
        }
    }
    warnings
}

/// The warning that these tasks' scores are too low as yet, or `None` if there are no such tasks.
pub fn unfinished(tasks: &[Unfinished]) -> Option<String> {
    if tasks.is_empty() {
        return None;
    }
    let names: Vec<_> = tasks
        .iter()
        .map(|task| format!("{} ({})", task.task_id, task.samples))
        .collect();
    Some(format!(
        "These tasks have samples that were begun and have no result. Failures are settled first, \
         so their pass@k is too low until the same command has finished them: {}",
        one_line(&names.join(", "), TASK_LIST_WIDTH)
    ))
}
