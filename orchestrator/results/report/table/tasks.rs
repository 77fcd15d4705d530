//! The report's table with a line for each task.

use super::{figure, or_nothing, speedup, yes_or_no};
use crate::results::report::summary::TaskSummary;
use crate::results::report::{Report, Style};

const HEADER: [&str; 10] = [
    "task",
    "workload",
    "metric",
    "human's speedup",
    "reach",
    "can judge",
    "samples",
    "successful",
    "passed",
    "mean tok/s",
];

pub fn table(report: &Report, style: Style) -> String {
    style.table(HEADER, report.tasks.iter().map(line))
}

fn line(task: &TaskSummary) -> Vec<String> {
    let name = if task.item_id == task.task_id {
        task.task_id.clone()
    } else {
        format!("{} ({})", task.task_id, task.item_id)
    };
    let references = &task.references;
    vec![
        name,
        or_nothing(task.workload.as_ref()),
        or_nothing(references.metric),
        speedup(references.human_speedup, references.human_interval()),
        or_nothing(references.human_reach),
        or_nothing(references.task_can_judge.map(yes_or_no)),
        task.counts.samples.to_string(),
        task.successful.to_string(),
        task.counts.passed.to_string(),
        figure(task.mean_throughput_tok_s),
    ]
}
